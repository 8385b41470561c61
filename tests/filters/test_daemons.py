import socket
import sqlite3
from contextlib import closing

import pytest

from stockade._util.errors import InputError
from stockade.filters import Rspamd, SpamAssassin
from stockade.filters.rspamd_settings import RULE
from tests.filters import daemons

SHORT = "--limit", 20, "--effort", 0.4, "--json"
SKIPPED_BY_RSPAMD = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
QUICK, SLOW = b"Subject: quick\n\nhello\n", b"Subject: slow\n\nhello\n"
BARE_TEMPLATES = """bayes_auto_learn 0
clear_report_template
report Scanned.
add_header all Status _YESNO_ autolearn=_AUTOLEARN_"""
DAWDLING_PLUGIN = """
package Dawdling;
use parent 'Mail::SpamAssassin::Plugin';
sub new { my $self = shift->SUPER::new(@_); $self->register_eval_rule('dawdle'); $self }
sub dawdle { sleep 60 if $_[1]->get('Subject') =~ /slow/; 0 }
1;
"""
# The private resolver never replies, so this rule waits as long as the settings allow.
WAITING_RULE = """
rspamd_config:register_symbol({name = 'WAITS', callback = function(task)
  if task:get_header('Subject') == 'slow' then
    task:get_resolver():resolve_a({task = task, name = 'a.invalid', callback = function() end})
  end
end})
rspamd_config:register_symbol({name = 'AFTERWARDS', score = 5,
  callback = function() return true end})
rspamd_config:register_dependency('AFTERWARDS', 'WAITS')
"""
NO_AUTOLEARN = "autolearn = [0.5, 0.6];", ""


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
    settings = f"{BARE_TEMPLATES}\nuse_txrep 1\nheader {plugin.upper()} eval:{rule}()"
    daemon = daemons.spamd(settings=settings, plugins=plugin)
    with daemon as folder:
        for _ in range(3):
            with pytest.raises(InputError, match="use_txrep 0"):
                SpamAssassin(folder / "socket").check()


def test_a_spamd_that_cuts_a_test_short_is_refused():
    """It says that learning is disabled, which holds for that message alone."""
    settings = f"{BARE_TEMPLATES}\nbayes_auto_learn 1\nshortcircuit GTUBE on"
    daemon = daemons.spamd(settings=settings, plugins="Shortcircuit")
    with daemon as folder, pytest.raises(InputError, match=r"GTUBE.*shortcircuit"):
        SpamAssassin(folder / "socket").check()


def test_spamds_time_limit_gives_no_verdict_even_if_no_rule_shows_it():
    settings = f"""{BARE_TEMPLATES}
loadplugin Dawdling Dawdling.pm
header DAWDLES eval:dawdle()
score TIME_LIMIT_EXCEEDED 0
time_limit 3"""
    with daemons.spamd(settings=settings, files={"Dawdling.pm": DAWDLING_PLUGIN}) as folder:
        spamd = SpamAssassin(folder / "socket")
        assert spamd.judge([QUICK])[0][0] > 0
        with pytest.raises(InputError, match="raise time_limit"):
            spamd.judge([SLOW])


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


def reporting_version(version, folder):
    """The daemon under another version's name, and the list of the paths that it is asked for."""
    rspamd, paths = Rspamd(folder / "socket"), []
    ask = rspamd._ask

    def renamed(method, path, body=None):
        paths.append(path)
        status, reply = ask(method, path, body)
        return status, reply | {"version": version} if path == "/stat" else reply

    rspamd._ask = renamed
    return rspamd, paths


@pytest.mark.parametrize(
    ("edits", "has_rule", "versions", "reason"),
    [
        ([NO_AUTOLEARN], False, ["3.9.0", "3.12.1", "4.0", None], "rspamd_rule.lua"),
        ([], True, ["3.12.1"], "remove autolearn"),
        ([("[0.5, 0.6];", "{ spam_threshold = 6; }")], True, ["3.12.1"], "remove autolearn"),
        ([("logging", "neural { allow_local = true; }\nlogging")], True, ["3.4"], "allow_local"),
    ],
)
def test_an_rspamd_that_may_learn_is_refused_before_any_scan(edits, has_rule, versions, reason):
    with daemons.rspamd(edits=edits, rules=RULE.read_text() * has_rule) as folder:
        for version in versions:
            rspamd, paths = reporting_version(version, folder)
            with pytest.raises(InputError, match=reason):
                rspamd.judge([QUICK])
            assert "/checkv2" not in paths


@pytest.mark.parametrize(
    ("section", "has_rule", "cure"),
    [
        ("max_message = 1M;", False, "rspamd_rule.lua"),
        ("max_message = 1M;", True, "raise task_timeout, now 0.4"),
        ('worker "controller" {', True, "raise task_timeout, now 0.4"),
    ],
)
def test_rspamds_partial_score_after_a_timeout_is_no_verdict(section, has_rule, cure):
    edits = [("timeout = 0.01", "timeout = 30"), (section, f"{section} task_timeout = 0.4s;")]
    with daemons.rspamd(edits=edits, rules=WAITING_RULE + RULE.read_text() * has_rule) as folder:
        rspamd = Rspamd(folder / "socket")
        assert rspamd.judge([QUICK])[1][0]
        assert rspamd._ask("POST", "/checkv2", SLOW)[1]["action"] == "no action"
        with pytest.raises(InputError, match=cure):
            rspamd.judge([SLOW])


def test_the_rule_clears_a_new_rspamd_and_its_slow_scans():
    edits = [NO_AUTOLEARN, ("timeout = 0.01", "timeout = 0.4")]
    with daemons.rspamd(edits=edits, rules=WAITING_RULE + RULE.read_text()) as folder:
        assert reporting_version("3.12.1", folder)[0].judge([QUICK, SLOW])[0].tolist() == [5, 5]


@pytest.mark.parametrize("name", ["spamassassin", "rspamd"])
def test_a_daemon_that_is_down_is_an_error(run, mail, name):
    with daemons.private_folder() as folder:
        refused = run("audit", mail / "test", "--filter", f"{name}:{folder}/socket")
    refused.assert_refused("does not answer")


@pytest.mark.parametrize("kind", [SpamAssassin, Rspamd])
def test_a_daemon_that_hangs_is_an_error(kind):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mail_filter = kind(f"localhost:{silent.getsockname()[1]}", timeout=0.3)
        with pytest.raises(InputError, match="timed out"):
            mail_filter.judge([b"Subject: hello\n\nhello\n"])


@pytest.mark.parametrize("kind", [SpamAssassin, Rspamd])
def test_another_host_is_refused_before_any_connection(kind):
    with pytest.raises(InputError, match="not a port of this machine"):
        kind("mail.invalid:783")
