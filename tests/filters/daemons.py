"""Private, offline instances of the real filters, each on a unix socket in its own folder."""

import os
import pwd
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

SPAMD_PLUGINS = "Check Bayes AutoLearnThreshold BodyEval HTMLEval HeaderEval MIMEEval MIMEHeader"

# No modules, maps or remote resolver. It learns from every scan that it can.
RSPAMD_CONFIG = """
options {{
    pidfile = "{0}/pid"; tempdir = "{0}"; hs_cache_dir = "{0}"; cache_file = "{0}/symbols";
    filters = "chartable,regexp"; disable_hyperscan = true; disable_monitoring = true;
    url_tld = "{0}/tlds"; max_message = 1M;
    dns {{ nameserver = ["127.0.0.1:{1}"]; timeout = 0.01; retransmits = 1; }}
}}
lua = "{0}/rules.lua";
lang_detection {{ languages = "{0}/languages"; }}
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 15; add_header = 2; greylist = 1; }}
group "statistics" {{ symbols {{ BAYES_SPAM {{ weight = 5; }} BAYES_HAM {{ weight = -3; }} }} }}
classifier "bayes" {{
    tokenizer {{ name = "osb"; }}
    cache {{ path = "{0}/learned.sqlite"; }}
    backend = "sqlite3"; min_tokens = 11; min_learns = 1; autolearn = [0.5, 0.6];
    statfile {{ symbol = "BAYES_HAM"; spam = false; path = "{0}/ham.sqlite"; }}
    statfile {{ symbol = "BAYES_SPAM"; spam = true; path = "{0}/spam.sqlite"; }}
}}
worker "normal" {{ bind_socket = "{0}/scanner mode=0666"; count = 1; }}
worker "controller" {{ bind_socket = "{0}/socket mode=0666"; count = 1; static_dir = "{0}"; }}
"""


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


def call(name, *arguments):
    command = [program(name), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL).stdout


@contextmanager
def private_folder():
    """pytest's own folders are too long for a socket's name, and closed to other accounts."""
    with TemporaryDirectory(prefix="stockade-") as folder:
        yield Path(folder)


@contextmanager
def spamd(training=None, settings="bayes_auto_learn 0", plugins="", files=None):
    with private_folder() as folder:
        site = folder / "site"
        site.mkdir()
        for name, text in (files or {}).items():
            (site / name).write_text(text)
        names = f"{SPAMD_PLUGINS} {plugins}".split()
        (site / "init.pre").write_text(
            "".join(f"loadplugin Mail::SpamAssassin::Plugin::{name}\n" for name in names)
        )
        (site / "local.cf").write_text(
            f"dns_available no\nbayes_path {folder}/bayes\nauto_welcomelist_path {folder}/senders\n"
            f"bayes_min_ham_num 10\nbayes_min_spam_num 10\n{settings}\n"
        )
        offline = ["-L", f"--siteconfigpath={site}"]
        for label in ("ham", "spam") if training else ():
            call("sa-learn", *offline, "-p", site / "local.cf", f"--{label}", training / label)
        where = [f"--socketpath={folder}/socket", f"--helper-home-dir={folder}"]
        with _running(folder, ["spamd", *offline, *where, "-x", "-m", "2", "-s", "stderr"]):
            yield folder


@contextmanager
def rspamd(training=None, edits=(), rules=""):
    """`edits` are pairs of old and new text for its configuration, and `rules` are in Lua."""
    with private_folder() as folder, socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.1", 0))
        (folder / "languages").mkdir()
        (folder / "tlds").write_text("com\nnet\norg\n")
        config = folder / "rspamd.conf"
        settings = RSPAMD_CONFIG.format(folder, resolver.getsockname()[1])
        for old, new in edits:
            assert old in settings
            settings = settings.replace(old, new)
        config.write_text(settings)
        (folder / "rules.lua").write_text(rules)
        places = [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "CONFDIR", "LOGDIR")]
        command = ["rspamd", "-f", "-c", config, *places, f"--var=LOCAL_CONFDIR={folder}"]
        with _running(folder, command):
            for label in ("ham", "spam") if training else ():
                learn = [f"learn_{label}", training / label]
                # It fails on the few messages that are too short to learn.
                subprocess.run(
                    [program("rspamc"), "-h", folder / "socket", "-n", "1", *learn],
                    capture_output=True,
                )
            yield folder


@contextmanager
def _running(folder, command):
    account = {}
    if os.geteuid() == 0:  # Neither daemon scans as root.
        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (folder, *folder.rglob("*")):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
    arguments = [program(command[0]), *command[1:]]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with (folder / "log").open("wb") as log:
        daemon = subprocess.Popen(
            arguments, stdout=log, stderr=log, cwd=folder, env=environment, **account
        )
    try:
        deadline = time.monotonic() + 120
        while not _is_listening(folder / "socket"):
            is_starting = daemon.poll() is None and time.monotonic() < deadline
            assert is_starting, (folder / "log").read_text()
            time.sleep(0.05)
        yield
    finally:
        daemon.terminate()
        daemon.wait(60)


def _is_listening(path):
    """A socket's file appears when it is bound, which is before it takes connections."""
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(path)) == 0
