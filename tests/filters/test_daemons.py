import socket
import sqlite3
from contextlib import closing

import pytest

from stockade.errors import InputError
from stockade.filters import Rspamd, SpamAssassin
from tests.filters import daemons

SHORT = "--limit", 20, "--effort", 0.4, "--json"
SKIPPED_BY_RSPAMD = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"


def bayes_tokens(folder):
    """Each token's counts. The time of its last use moves with any scan."""
    site = folder / "site"
    options = "-L", f"--siteconfigpath={site}", "-p", site / "local.cf"
    lines = daemons.call("sa-learn", *options, "--dump", "data").splitlines()
    return sorted((*fields[1:3], fields[4]) for fields in map(bytes.split, lines))


def learned_by_rspamd(folder):
    totals = []
    for name in ("ham", "spam"):
        with closing(sqlite3.connect(f"file:{folder}/{name}.sqlite?mode=ro", uri=True)) as tokens:
            totals += tokens.execute("SELECT count(*), sum(value) FROM tokens").fetchone()
    return totals


def test_spamassassin_is_audited_and_learns_nothing(run, mail):
    # At the stock weights, rules on headers flag this spam whatever its words.
    settings = "bayes_auto_learn 0\nscore BAYES_99 40\nrequired_score 40"
    with daemons.spamd(mail / "train", settings) as folder:
        before = bayes_tokens(folder)
        name = f"spamassassin:{folder}/socket"
        record = run("audit", mail / "test", "--filter", name, *SHORT).record
        # spamc's default would pass this unscanned, with a score of 0.
        large = b"Content-Type: image/png\n\n" + b"AAAA\n" * 120_000
        assert SpamAssassin(folder / "socket").judge([large])[0][0] > 0
        assert bayes_tokens(folder) == before != []
    (model,) = record["models"]
    assert (model["name"], model["threshold"]) == ("spamassassin", 40)
    assert model["detection_rate"][0] > model["detection_rate"][-1]


def test_a_spamd_that_learns_is_refused_untaught(run, mail):
    with daemons.spamd(settings="bayes_auto_learn_threshold_nonspam 11") as folder:
        refused = run("audit", mail / "test", "--filter", f"spamassassin:{folder}/socket")
        refused.assert_refused("bayes_auto_learn 0")
        assert not list(folder.glob("bayes*"))


@pytest.mark.parametrize("plugin", ["AWL", "TxRep"])
def test_a_spamd_that_tracks_senders_is_refused_before_it_sees_mail(run, mail, plugin):
    rule = {"AWL": "check_from_in_auto_welcomelist", "TxRep": "check_senders_reputation"}[plugin]
    settings = f"bayes_auto_learn 0\nuse_txrep 1\nheader {plugin.upper()} eval:{rule}()"
    daemon = daemons.spamd(settings=settings, plugins=plugin)
    with daemon as folder, pytest.raises(InputError, match="use_txrep 0"):
        SpamAssassin(folder / "socket").check()


def test_rspamd_is_audited_through_the_worker_that_does_not_learn(run, mail):
    with daemons.rspamd(mail / "train") as folder:
        before = learned_by_rspamd(folder)
        audit = "audit", mail / "test", *SHORT, "--filter"
        record = run(*audit, f"rspamd:{folder}/socket").record
        run(*audit, f"rspamd:{folder}/scanner").assert_refused("not rspamd's controller")
        with pytest.raises(InputError, match="did not score"):
            Rspamd(folder / "socket").judge([b"Subject: test\n\n" + SKIPPED_BY_RSPAMD])
        assert learned_by_rspamd(folder) == before

        daemons.call("rspamc", "-h", folder / "scanner", mail / "test/spam")
        assert learned_by_rspamd(folder) != before
    (model,) = record["models"]
    assert (model["name"], model["threshold"]) == ("rspamd", 2)
    assert model["detection_rate"][0] > model["detection_rate"][-1]


@pytest.mark.parametrize("name", ["spamassassin", "rspamd"])
def test_a_daemon_that_is_down_is_an_error(run, mail, name):
    daemons.program("spamc")
    with daemons.private_folder() as folder:
        refused = run("audit", mail / "test", "--filter", f"{name}:{folder}/socket")
    refused.assert_refused("does not answer")


@pytest.mark.parametrize("kind", [SpamAssassin, Rspamd])
def test_a_daemon_that_hangs_is_an_error(kind):
    daemons.program("spamc")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mail_filter = kind(f"localhost:{silent.getsockname()[1]}", timeout=0.3)
        with pytest.raises(InputError, match=r"no answer|timed out"):
            mail_filter.judge([b"Subject: hello\n\nhello\n"])


@pytest.mark.parametrize("kind", [SpamAssassin, Rspamd])
def test_another_host_is_refused_before_any_connection(kind):
    with pytest.raises(InputError, match="not a port of this machine"):
        kind("mail.invalid:783")
