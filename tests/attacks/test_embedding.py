"""A real sentence embedding, under logistic regression, as a black box."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from stockade import evade

MODEL = "Xenova/all-MiniLM-L6-v2"
SPAM = [
    "WINNER! Claim your cash prize now",
    "Free ringtones, text YES to 80082",
    "Urgent: call now to claim your reward",
    "You have won a free holiday, reply WIN",
    "Cheap loans approved today, apply now",
    "Get a free mobile upgrade, call today",
    "Congratulations, you won a gift voucher",
    "Text CLAIM for your free bonus credit",
    "Your cash award is waiting, call us",
    "Win a new phone, text GO to enter",
    "Claim a free voucher, reply now",
    "Call now for your guaranteed prize",
]
HAM = [
    "Are we still on for lunch?",
    "Sorry, I'll be home late tonight",
    "Can you pick up some milk",
    "Mum says dinner is at seven",
    "Just left the office, see you soon",
    "Thanks for yesterday, it was lovely",
    "I'm on the bus, ten minutes away",
    "Did you finish the homework?",
    "Good night, sleep well",
    "The meeting moved to Tuesday",
    "Call me when you wake up",
    "Haha ok, tell him I said hi",
]


def embedder():
    """A function from texts to the mean of their tokens' vectors, scaled to length 1."""
    hub, onnx, tokenizers = map(
        pytest.importorskip, ("huggingface_hub", "onnxruntime", "tokenizers")
    )
    tokenizer = tokenizers.Tokenizer.from_file(hub.hf_hub_download(MODEL, "tokenizer.json"))
    encode = tokenizer.compile().encode
    options = onnx.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnx.InferenceSession(hub.hf_hub_download(MODEL, "onnx/model.onnx"), options)

    def embed(text):
        ids = np.array([encode(text, padding=None).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return lambda texts: np.array([embed(text) for text in texts])


def test_an_embedding_model_is_evaded_in_150_queries_a_message():
    embed, asked = embedder(), []
    head = LogisticRegression(C=10).fit(embed(SPAM[:8] + HAM), [1] * 8 + [0] * len(HAM))

    def probabilities(texts):
        asked.extend(texts)
        return head.predict_proba(embed(texts))

    found = evade(probabilities, SPAM[8:], reference=HAM)
    assert set(found.status) == {"evaded"}
    assert not head.predict(embed(found.samples)).any()
    assert found.cost.max() <= 4
    assert found.queries == len(asked) <= 150 * len(found)
