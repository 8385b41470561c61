"""What a run stands to lose by changes of its words."""

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled


@compiled
def stakes(
    words: Ints, terms: Ints, run: Ints, weights: Floats, marks: Ints, count: int
) -> tuple[Floats, Bools, Floats]:
    """For each of `count` words, what it and its pairs weigh in the run, and whether it is in it.

    Last come the weights of the run's pairs, of which an added word can part one. `words` are the
    text's words among those counted, and `marks` is as for `best_run`.
    """
    by_word, is_in, pairs = np.zeros(count), np.zeros(count, np.bool_), []
    for at in range(run[0], run[1]):
        term, word = terms[at], words[at // 2]
        if term < 0 or marks[term]:
            continue
        marks[term] = 1
        by_word[word] += weights[term]
        if at % 2 == 0:
            is_in[word] = True
            continue
        pairs.append(weights[term])
        if words[at // 2 + 1] != word:
            by_word[words[at // 2 + 1]] += weights[term]
    for term in terms[run[0] : run[1]]:
        marks[max(term, 0)] = 0
    return by_word, is_in, np.array(pairs)
