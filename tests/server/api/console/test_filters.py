"""Filters as the console's forms write them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oncue import taskfile
from oncue.server.api.console.forms import definition, filters
from oncue.server.api.console.forms.form import Form
from oncue.v1.dataset_pb2 import Dataset, Filter


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("temp above 90", [{"column": "temp", "above": "90"}]),
        (
            "\n a ABOVE 1 below 5 \n\nb empty true",
            [{"column": "a", "above": "1", "below": "5"}, {"column": "b", "empty": "true"}],
        ),
        ("state in new, open", [{"column": "state", "in": ["new", "open"]}]),
        ("\"full name\" is 'Ann Lee'", [{"column": "full name", "is": "Ann Lee"}]),
        ("a is O'Brien or b is or", [{"any": [{"column": "a", "is": "O'Brien"}, {"column": "b", "is": "or"}]}]),
        ('a is "null"', [{"column": "a", "is": "null"}]),
        (r'a contains C:\new is ""', [{"column": "a", "contains": r"C:\new", "is": ""}]),
    ],
)
def test_text_is_read_as_meant_and_can_be_written_again(text, meant):
    assert filters.as_data(text) == meant == filters.as_data(filters.as_text(meant))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("temp", "needs a column, a test and a value"),
        ("a is 1 or", "needs a column, a test and a value"),
        ("temp above", "needs one value for above"),
        ("a is 1 is 2", "needs one value for is"),
        ("temp > 90", '">" is not one of is, is_not'),
        ("name is Ann Lee", "put a value with spaces in"),
        ("owner is NULL", "use `empty true`"),
        ('name is "Ann', "is unclear"),
        ("state in [new, open]", "write a list as `a,b`"),
        ("state in ('new','open')", "write a list as `a,b`"),
    ],
)
def test_text_that_could_pick_the_wrong_rows_is_refused(text, said):
    with pytest.raises(ValueError, match=said):
        filters.as_data(text)


WORDS = st.text("a ,\"'\n[", max_size=4) | st.sampled_from(["or", "null", "is"])
TESTS = st.builds(
    lambda column, text, items: Filter(column=column, equals=text, one_of=items),
    WORDS,
    st.none() | WORDS,
    st.none() | st.fixed_dictionaries({"items": st.lists(WORDS, max_size=2)}),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(TESTS | st.builds(Filter, any=st.lists(TESTS, max_size=2)), max_size=2))
def test_a_form_never_changes_a_filter_that_was_not_touched(where):
    dataset = Dataset(name="d", where=where)
    form = Form(definition.fill(dataset).items())
    assert ("where" in form.values) != ("where" in definition.left_out(dataset))
    added = []
    if "where" in form.values:
        form.values["where"] += "\nb is 1"
        added = [taskfile.from_data(Filter, {"column": "b", "is": "1"})]
    assert list(definition.read(form, dataset, definition.shown(dataset).values()).where) == where + added
