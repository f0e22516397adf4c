import re
import subprocess

import pytest

from oncue.taskfile import TaskFileError, crontab, parse
from oncue.v1.task_pb2 import Notify, Task

SYSTEM = """\
PATH=/usr/sbin:/usr/bin
# m h dom mon dow user command
17 *\t* * *\troot\tcd / && run-parts --report /etc/cron.hourly
# Tidy the café
09,39 */3 * JAN-mar sun www-data [ -x /opt/tidy.sh ] && nice -n10 /opt/tidy.sh
@daily root run-parts /etc/cron.daily
"""


def convert(text, **options):
    return crontab.convert(text.encode(), "tab", **options)


def output(line):
    (task,) = convert(line).definitions.tasks
    return subprocess.run(task.run.items or ["/bin/sh", "-c", task.run.line], input="", capture_output=True, text=True)


def test_a_system_crontab_keeps_times_users_and_what_cron_implies():
    result = convert(SYSTEM, system=True, queue="web1")
    definitions = parse(result.text.encode()).definitions
    assert [(task.name, task.user, task.triggers[0].schedule.cron, task.description) for task in definitions.tasks] == [
        ("web1-tab-run-parts", "root", "17 * * * *", ""),
        ("web1-tab-tidy", "www-data", "09,39 */3 * JAN-mar sun", "Tidy the café"),
        ("web1-tab-run-parts-2", "root", "@daily", ""),
    ]
    assert definitions.tasks[0].run.line == "cd / && run-parts --report /etc/cron.hourly"
    env = {"PATH": {"text": "/usr/sbin:/usr/bin"}, "SHELL": {"text": "/bin/sh"}}
    assert definitions.defaults == Task(queue="web1", cwd="~", overlap=Task.OVERLAP_ALLOW, env=env)
    assert definitions.queues[0].concurrency.unlimited
    assert result.notes[1] == "tab:5: start the agent as root with --allow-user www-data"


def test_a_setting_holds_for_the_jobs_below_it():
    first, second = convert(
        "* * * * * a\nA = ' x '\nB=$HOME/bin # c  \nE=\"\"\nHOME=/srv\nSHELL=/bin/bash\nCRON_TZ=Asia/Tokyo\n"
        "LOGNAME=x\nRANDOM_DELAY=5\n* * * * * X=1 b"
    ).definitions.tasks
    assert (set(first.env), first.cwd, first.triggers[0].schedule.timezone) == ({"PATH", "SHELL"}, "~", "")
    assert {key: value.text for key, value in second.env.items()} == {
        "A": " x ",
        "B": "$HOME/bin # c",
        "E": "",
        "HOME": "/srv",
        "SHELL": "/bin/bash",
        "PATH": "/usr/bin:/bin",
    }
    assert (second.run.items, second.cwd) == (["/bin/bash", "-c", "X=1 b"], "/srv")
    assert (second.triggers[0].schedule.timezone, second.triggers[0].schedule.spread.seconds) == ("Asia/Tokyo", 300)


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        (r"echo 100\%", "100%\n"),
        ("cat%Joe,%%It's $HOME `late`%", "Joe,\n\nIt's $HOME `late`\n"),
        (r"cat # note%50\% a\nb\\c", "50% a\\nb\\\\c\n"),
        ("read a; read b; echo $b$a%1%2", "21\n"),
        ("cat%", ""),
        (r"printf '\%s' 'a\\b\c'", r"a\b\c"),
    ],
)
def test_a_percent_sign_starts_the_input(command, printed):
    assert output(f"* * * * * {command}").stdout == printed


def test_a_job_with_input_keeps_its_exit_code():
    assert output("* * * * * exit 3%text").returncode == 3


def test_what_cannot_be_carried_is_reported():
    result = convert("MAILTO=ops@example.org\n@reboot start\n0~30 * * * * a\n@hourly root b\nMAILTO=''\n@daily c")
    assert [task.name for task in result.definitions.tasks] == ["tab-root", "tab-c"]
    causes = ["2: left out .*@reboot start", "3: left out .*spread", "4: .*--system", "4: .*not mailed to ops@"]
    for note, cause in zip(result.notes, causes, strict=True):
        assert re.match(f"tab:{cause}", note)
    assert convert("# nothing\n").notes == ["tab: there is no job to import"]


def test_mailto_becomes_a_notification_given_a_mail_server():
    result = convert("MAILTO=a@example.org, b+c@example.org\n@daily a", mail="mailto://mail.example.org")
    url = "mailto://mail.example.org?to=a@example.org,b%2Bc@example.org"
    assert list(result.definitions.tasks[0].notify) == [Notify(on=[Notify.ON_OUTPUT], to={"text": url})]
    assert not result.notes


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \t\n"])
def test_line_ends_and_a_byte_order_mark_change_nothing(ending):
    assert convert("\ufeff" + SYSTEM.replace("\n", ending), system=True) == convert(SYSTEM, system=True)


def test_another_encoding_matters_only_outside_comments():
    assert crontab.convert(b"# caf\xe9\n\n@daily a\n", "tab").definitions.tasks[0].run.line == "a"
    with pytest.raises(TaskFileError, match=r"tab:1: .*UTF-8"):
        crontab.convert(b"@daily echo caf\xe9\n", "tab")


def test_every_line_that_cron_would_refuse_is_an_error():
    lines = {
        "60 * * * * root a": "minute field",
        "* * * * root a b": "weekday field",
        "*/0 * * * * root a": "minute field",
        "* * * * * root": "a user and a command",
        "* * * * * /bin/a b": "without --system",
        "0 0 12 * * * root a": "seconds",
        "@often root a": "@hourly",
        "export A=b": "NAME=VALUE",
    }
    with pytest.raises(TaskFileError) as caught:
        convert("\n".join(lines), system=True)
    for number, (error, cause) in enumerate(zip(caught.value.errors, lines.values(), strict=True), 1):
        assert error.startswith(f"tab:{number}: ")
        assert cause in error


def test_flags_before_the_command_keep_their_meaning():
    text = "MAILTO=a@example.org\n0 4 * * * -n backup.sh\n0 5 * * * -q -s sync.sh"
    backup, sync = convert(text, mail="mailto://mail.example.org").definitions.tasks
    assert (backup.run.line, backup.notify[0].on, backup.overlap) == (
        "backup.sh",
        [Notify.ON_FAILED],
        Task.OVERLAP_ALLOW,
    )
    assert (sync.run.line, sync.notify[0].on, sync.overlap) == ("sync.sh", [Notify.ON_OUTPUT], Task.OVERLAP_SKIP)
    with pytest.raises(TaskFileError, match=r"tab:1: .*'-x'"):
        convert("0 4 * * * -x backup.sh")


@pytest.mark.parametrize(
    ("command", "noted"),
    [("ubuntu /bin/job", True), ("jsmith cd /srv && make", True), ("rm /tmp/x", False), ("python /job.py", False)],
)
def test_a_user_in_place_of_the_command_is_pointed_out(command, noted):
    assert any("--system" in note for note in convert(f"0 4 * * * {command}").notes) == noted


def test_every_line_that_is_cut_at_a_percent_sign_gets_a_note():
    text = "@daily curl host/a%20b\n@hourly curl host/a%20b"
    assert [(note[:6], "--cron busybox" in note) for note in convert(text).notes] == [
        ("tab:1:", True),
        ("tab:2:", True),
    ]
    uncut = convert(text, cron="busybox")
    assert (uncut.definitions.tasks[0].run.line, uncut.notes) == ("curl host/a%20b", [])


@pytest.mark.parametrize(
    ("cron", "path", "zone"),
    [("debian", "/usr/bin:/bin", ""), ("cronie", "/usr/bin:/bin:/usr/sbin:/sbin", "Japan"), ("busybox", None, "")],
)
def test_the_kind_of_cron_picks_path_and_zone(cron, path, zone):
    (task,) = convert("CRON_TZ=Japan\n@daily a", cron=cron).definitions.tasks
    assert {key: value.text for key, value in task.env.items()}.get("PATH") == path
    assert task.triggers[0].schedule.timezone == zone


@pytest.mark.parametrize(
    ("cron", "written", "kept", "note"),
    [
        (None, "0 9 * * wed,sat-sun", "0 9 * * wed", "sat-sun matched nothing"),
        (None, "0 9 13 * fri-mon", "0 9 13 * *", "fri-mon matched nothing"),
        (None, "0 9 * nov-mar *", "0 9 * jan-mar,nov,dec *", "never ran"),
        (None, "*/90 * * * *", "*/60 * * * *", "use `every`"),
        (None, "0 9 * * Monday-Friday", "0 9 * * Mon-Fri", ""),
        ("cronie", "0 9 * * sat-sun", "0 9 * * sun,sat", ""),
        ("busybox", "0 22-2 */2 * *", "0 0-2,22,23 2-31/2 * *", ""),
    ],
)
def test_times_that_oncue_would_refuse_or_read_otherwise_are_rewritten(cron, written, kept, note):
    result = convert(f"{written} a", cron=cron)
    (task,) = result.definitions.tasks
    assert task.triggers[0].schedule.cron == kept
    assert task.HasField("enabled") == (note == "never ran")
    assert note in result.notes[-1] if note else not result.notes
