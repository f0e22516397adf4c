"""`include` and `vars`."""

import jsonschema
import pytest
import yaml

from oncue import taskfile
from oncue.taskfile import TaskFileError
from tests.support.catalogs import Shelf


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Writes the files, and reads main.yaml."""
    monkeypatch.chdir(tmp_path)

    def write_and_read(main, others=None, **options):
        for name, text in {"main.yaml": main, **(others or {})}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return taskfile.read("main.yaml", **options)

    return write_and_read


def stored(source):
    shelf = Shelf()
    shelf.apply(source.definitions)
    return yaml.safe_load(shelf.export(source.definitions.project or "default"))["tasks"]


def test_included_files_inherit_and_may_override(read):
    source = read(
        "project: sales\ntimezone: Asia/Tokyo\ninclude: ['*.yaml', tasks/*.yaml]\nvars: {HOST: db, N: 1}\n"
        "defaults: {retries: 1, needs: first, env: {A: a}}\ntasks: {first: {run: x}}",
        {
            "tasks/a.yaml": "tasks: {a: {run: {var: HOST}, needs: []}}",
            "tasks/b.yaml": "timezone: UTC\nvars: {N: 3}\ninclude: [../more/c.yaml, a.yaml]\n"
            "defaults: {retries: {var: N}, env: {B: b}}\ntasks: {b: {run: x}}",
            "more/c.yaml": "project: sales\ntasks: {c: {run: x, priority: {var: N}}}",
        },
    )
    inner = {"run": "x", "env": {"A": "a", "B": "b"}, "retries": 3, "needs": ["first"], "timezone": "UTC"}
    outer = {"env": {"A": "a"}, "retries": 1, "timezone": "Asia/Tokyo"}
    assert stored(source) == {
        "first": outer | {"run": "x"},
        "a": outer | {"run": "db"},
        "b": inner,
        "c": inner | {"priority": 3},
    }


def test_a_variable_stands_for_any_whole_value_and_outside_values_win(read):
    text = """
    vars: {A: file, B: file, C: file, WHEN: [{schedule: {at: {var: AT}}}], AT: "01:00", KEY: {secret: k}, NONE: null}
    tasks:
      t:
        run: [echo, {var: A}, {var: B}, {var: C}, {var: UNDECLARED}]
        triggers: {var: WHEN}
        timeout: {var: NONE}
        env: {KEY: {var: KEY}}
    """
    others = {"prod.yaml": "B: prod\nC: prod\nAT: 02:30"}
    source = read(text, others, vars={"C": "flag", "UNDECLARED": 7}, vars_files=["prod.yaml"], project="prod")
    assert taskfile.to_data(source.definitions) == {
        "project": "prod",
        "tasks": {
            "t": {
                "run": ["echo", "file", "prod", "flag", "7"],
                "env": {"KEY": {"secret": "k"}},
                "triggers": [{"schedule": {"at": ["02:30"]}}],
            }
        },
    }
    jsonschema.validate(yaml.safe_load(text + "include: [a.yaml]"), taskfile.json_schema())


def test_in_a_file_without_variables_var_may_name_an_environment_variable(read):
    assert stored(read("tasks: {t: {run: x, env: {var: a}}}"))["t"]["env"] == {"var": "a"}


@pytest.mark.parametrize(
    ("main", "others", "error"),
    [
        ("\ninclude: gone.yaml", {}, "main.yaml:2: include: gone.yaml cannot be read: No such file"),
        ("include:\n- a.yaml\n- b/*.yml", {"a.yaml": "tasks: {}"}, "main.yaml:3: include: no file matches 'b/*.yml'"),
        (
            "include: a.yaml",
            {"a.yaml": "\ninclude: main.yaml"},
            "a.yaml:2: include: the files include each other: main.yaml -> a.yaml -> main.yaml",
        ),
        ("include: a.yaml", {"a.yaml": ""}, "a.yaml: the file is empty"),
        ("include: a.yaml", {"a.yaml": "tasks:\n  t: {rn: x}"}, "a.yaml:2: tasks.t: unknown key 'rn'"),
        ("include: a.yaml", {"a.yaml": "tasks: ["}, "a.yaml:2: not valid YAML"),
        (
            "include: a.yaml",
            {"a.yaml": "project: hr"},
            "a.yaml:1: project: this file is included in the project 'default'",
        ),
        (
            "include: a.yaml\ntasks: {t: {run: x}}",
            {"a.yaml": "tasks:\n\n  t: {run: y}"},
            "a.yaml:3: tasks.t: it is defined twice; the first is at main.yaml:2",
        ),
        (
            "vars: {HOST: a}\ninclude: a.yaml",
            {"a.yaml": "\ntimezone: {var: HOTS}"},
            "a.yaml:2: there is no variable 'HOTS'; did you mean 'HOST'?",
        ),
        (
            "vars:\n  ZONE:\ntimezone: {var: ZONE}",
            {},
            "main.yaml:3: the variable 'ZONE' has no value; give it with --var",
        ),
        (
            "vars: {A: {var: B}, B: [{var: A}]}\ntimezone: {var: A}",
            {},
            "main.yaml:2: the variables refer to each other without end: A -> B -> A",
        ),
        (
            "vars: {T: soon}\n\ndefaults: {timeout: {var: T}}",
            {},
            "main.yaml:3: defaults.timeout: 'soon' is not a length",
        ),
        ("vars: [a]", {}, "main.yaml:1: vars: expected a map"),
        ("includes: a.yaml", {}, "main.yaml:1: unknown key 'includes'; did you mean 'include'?"),
    ],
)
def test_an_error_names_its_file_and_line(read, main, others, error):
    with pytest.raises(TaskFileError) as caught:
        read(main, others)
    (found,) = caught.value.errors
    assert found.startswith(error)


def test_a_mistyped_outside_variable_is_refused(read):
    with pytest.raises(
        TaskFileError, match=r"prod.yaml:2: no file declares or uses .*'DB_HOTS'; did you mean 'DB_HOST'"
    ):
        read("vars: {DB_HOST: staging}", {"prod.yaml": "\nDB_HOTS: prod"}, vars_files=["prod.yaml"])


def test_variables_cannot_grow_a_file_past_the_limit(read):
    levels = "".join(f"  v{n + 1}: [{', '.join([f'{{var: v{n}}}'] * 10)}]\n" for n in range(9))
    with pytest.raises(TaskFileError, match="larger than the limit"):
        read(f"vars:\n  v0: {'x' * 5000}\n{levels}tasks: {{t: {{run: {{var: v9}}}}}}")


def test_the_validator_s_problems_are_found_in_the_file_that_has_them(read):
    others = {"a.yaml": "defaults:\n  priority: 77\ntasks:\n  t:\n    run: x\n    needs: gone"}
    source = read("include: a.yaml\n\ndefaults: {queue: nowhere}", others)
    places = [source.locate(problem).split(": ")[0] for problem in Shelf().plan(source.definitions).problems]
    assert sorted(places) == ["a.yaml:2", "a.yaml:6", "main.yaml:3"]


def test_text_that_is_not_from_a_file_cannot_read_files(read):
    read("tasks: {}")
    with pytest.raises(TaskFileError, match="only from a file on disk"):
        taskfile.parse(b"include: main.yaml")


FOR_A_SHELL = "the variable DIR is not filled in here; to use $DIR, give the task `env: {DIR: {var: DIR}}`"
FOR_A_VALUE = "the variable DIR is not filled in here; write `{var: DIR}` as the whole value"


@pytest.mark.parametrize(
    ("task", "warning"),
    [
        ("""{run: 'rm -r "$DIR"/* $DIR'}""", FOR_A_SHELL),
        ("{run: 'ls ${DIR}'}", FOR_A_SHELL),
        ("{run: 'ls {{ DIR }}'}", FOR_A_SHELL),
        ("{run: DIR=$DIR ./sync.sh}", FOR_A_SHELL),
        ("{run: [ls, $DIR]}", FOR_A_VALUE),
        ("{run: ls, cwd: $DIR}", FOR_A_VALUE),
        ("{run: ls, env: {TARGET: '${DIR}'}}", FOR_A_VALUE),
        ("{run: ls $DIR, env: {DIR: {var: DIR}}}", None),
        ("{run: ls $DIR, params: {DIR: {required: true}}}", None),
        ("{run: ls $DIR, each: {in: [a], as: DIR}}", None),
        ("{run: ls $HOST $DIRS $OTHER}", None),
        ("{run: DIR=/tmp; ls $DIR}", None),
        ("{run: for DIR in a b; do ls $DIR; done}", None),
    ],
)
def test_a_variable_that_is_written_as_for_a_shell_or_a_template_gets_a_warning(read, task, warning):
    main = "include: a.yaml\nvars: {DIR: /srv, HOST: db}\ndefaults: {env: {HOST: {var: HOST}}}"
    source = read(main, {"a.yaml": f"tasks:\n  t: {task}"})
    assert [source.locate(each) for each in source.warnings] == ([f"a.yaml:2: {warning}"] if warning else [])
