"""Bad documents are set aside up to a limit, duplicates are resolved, and a dry run only checks."""

import json
import random

import pytest

from loading import DAY, column, create_docs, load, materialize_numbers, numbered, numbers, refusal, rows, write


@pytest.fixture(autouse=True)
def docs(db):
    create_docs(db)


def rejects(db):
    return rows(db, "SELECT line, text FROM jsonlake.rejects ORDER BY line, text")


def test_the_limit_counts_all_files(db, folder):
    for name in "abc":
        write(folder, numbered(1) + "{\n" + numbered(2), name)
    error = refusal(db, folder / "*", reject_limit=2)
    assert "reject_limit of 2" in error.message_detail
    assert (numbers(db), rejects(db)) == ([], [])

    loaded = load(db, folder / "*", reject_limit=3)
    assert (loaded.documents, loaded.rejected) == (6, 3)
    assert rows(db, "SELECT DISTINCT documents, rejected FROM jsonlake.loaded_files") == [(2, 1)]
    assert column(db, "SELECT DISTINCT load_id FROM jsonlake.rejects") == [loaded.load_id]


@pytest.mark.parametrize("through_insert", [False, True])
def test_lines_cut_at_random_cost_no_other_line(db, folder, through_insert):
    if through_insert:
        db.execute("ALTER TABLE docs ADD CHECK (_id <> '')")
    chance = random.Random(1)
    lines, good, bad = [], [], []
    for n in range(20_000):
        line = json.dumps({"n": n, "a": [{"n": -1}, {"n": -2}, "x\\"], "b": {"n": -3}})
        if n % 2 == 0 and chance.random() < 0.1:
            line = line[: chance.randrange(1, len(line))].rstrip()
            bad.append((n + 1, line))
        else:
            good.append(n)
        lines.append(line)
    load(db, write(folder, "\n".join(lines)), reject_limit=len(bad))
    assert (numbers(db), rejects(db)) == (good, bad)


def test_no_part_of_a_damaged_document_passes_for_one(db, folder):
    def pretty(n):
        return json.dumps({"n": n, "list": [{"n": -1}, {"n": -2}, {"n": -3}], "s": "end"}, indent=2)

    whole = pretty(0)
    damaged = [whole.replace("},", "}"), whole.replace('"list"', '"list'), whole.replace("]", ""), whole[:-30].strip()]
    text = "\n".join(part for n, bad in enumerate(damaged) for part in (bad, pretty(n + 1)))
    load(db, write(folder, text), reject_limit=100)
    assert numbers(db) == [1, 2, 3, 4]
    assert [text for _, text in rejects(db)] == damaged


def test_bad_elements_are_rejected_but_a_broken_array_is_not(db, folder):
    for broken in ['[{"n":1},{"n":2}', '[{"n":1} {"n":2}]', '[{"n":1,\n{"n":2},\n{"n":3}]', '[{"s":"a,\n"b":{"n":2}}]']:
        assert "reject_limit does not apply" in refusal(db, write(folder, broken), reject_limit=100).message_detail
    load(db, write(folder, '[{"n":1},\n{"n":tru},\n7,{"n":2}]'), reject_limit=2)
    assert (numbers(db), rejects(db)) == ([1, 2], [(2, '{"n":tru}'), (3, "7")])


def test_unpacked_documents_are_rejected_one_by_one(db, folder):
    text = '{"r":[{"n":1},{"_id":null},{"n":2}]}\n{"other":[]}\n{"r":[\n{"r":[{"n":3}]}'
    load(db, write(folder, text), unpack="$.r[*]", reject_limit=3)
    assert (numbers(db), rejects(db)) == ([1, 2, 3], [(1, '{"_id": null}'), (2, '{"other":[]}'), (3, '{"r":[')])


@pytest.mark.parametrize(
    ("unpack", "before", "after"), [("$.a.r[*]", '{"x":1,"a":{"r":', '},"y":[]}'), ("$[*]", "", "")]
)
def test_a_bad_element_does_not_take_its_wrapper_along(db, folder, unpack, before, after):
    path = write(folder, before + '[\n {"n":1},\n {"s":"\\u0000"},\n {"n":NaN},\n {"n":2}]' + after)
    assert "line 3 of" in refusal(db, path, unpack=unpack).message_primary
    load(db, path, unpack=unpack, reject_limit=2)
    assert (numbers(db), rejects(db)) == ([1, 2], [(3, '{"s":"\\u0000"}'), (4, '{"n":NaN}')])


def test_a_large_wrapper_gives_what_a_small_one_does(db, folder):
    wrappers = ['"r":[{"n":1},{"n":2}]', '"r":{"n":3}', '"r":[{"n":0}],"r":[{"n":4}]', '"r":[]', '"s":[{"n":0}]']
    for name, padding in [("small", ""), ("large", "x" * (2 << 20))]:
        path = write(folder, "\n".join(f'{{"p":"{padding}",{members}}}' for members in wrappers), name)
        assert load(db, path, unpack="$.r[*]", reject_limit=1).rejected == 1
    assert numbers(db) == [1, 1, 2, 2, 3, 3, 4, 4]


def test_a_damaged_wrapper_is_rejected_whole(db, folder):
    damaged = ["{", '{"r":[{"n":1}],"x":tru}', '{"r":[{"n":1},]}', '{"r":[{"n":1}]},', '{"r":[{"n":1}]', "[tru]"]
    load(db, write(folder, "\n".join(damaged)), unpack="$.r[*]", reject_limit=len(damaged))
    assert (numbers(db), rejects(db)) == ([], list(enumerate(damaged, 1)))


def test_the_text_of_a_reject_is_valid_and_bounded(db, folder):
    load(db, write(folder, b'{"s":"\xe9\x00"}\n{"s":"' + b"x" * (2 << 20) + b"\n"), reject_limit=2)
    assert rejects(db) == [(1, r'{"s":"\xe9\x00"}'), (2, '{"s":"' + "x" * ((1 << 20) - 6))]
    assert "argument encoding" in column(db, "SELECT reason FROM jsonlake.rejects WHERE line = 1")[0]


def test_a_file_of_open_brackets_takes_linear_time(db, folder):
    """It would otherwise take hours."""
    assert load(db, write(folder, '{"a":[\n' * 100_000), reject_limit=100_000, dry_run=True).rejected == 100_000


def test_dry_run(db, folder):
    load(db, write(folder, numbered(1), "loaded"), source_date=DAY)
    write(folder, numbered(2, 3) + "{", "new")
    assert refusal(db, folder / "*", dry_run=True).sqlstate == "22P02"
    assert load(db, folder / "*", dry_run=True, reject_limit=1)[1:5] == (1, 1, 2, 1)
    assert load(db, folder / "*", dry_run=True, reject_limit=1, replace=True, source_date=DAY)[1:5] == (2, 0, 3, 1)

    assert (numbers(db), rejects(db)) == ([1], [(3, "{")] * 2)
    assert column(db, "SELECT partitions FROM jsonlake.collections") == [1]
    statuses = column(db, "SELECT status FROM jsonlake.loads ORDER BY load_id")
    assert statuses == ["succeeded", "failed", "dry run", "dry run"]
    assert load(db, folder / "*", reject_limit=1).documents == 2


@pytest.mark.parametrize("on_duplicate", ["skip", "replace"])
def test_the_first_or_the_last_duplicate_stays(db, folder, on_duplicate):
    materialize_numbers(db)
    db.execute("""INSERT INTO docs (document_date, data) VALUES (%s, '{"_id":0,"n":-1}')""", [DAY])
    db.execute("SET jsonlake.load_memory = '1MB'; SET jsonlake.load_threads = 4")
    chance = random.Random(2)
    expected = {0: -1}
    for file in range(8):
        lines = []
        for n in range(file * 10_000, file * 10_000 + chance.choice([5, 3000])):
            key = chance.randrange(2000)
            lines.append(json.dumps({"_id": chance.choice([key, str(key)]), "n": n, "s": chance.randbytes(200).hex()}))
            expected[key] = n if on_duplicate == "replace" else expected.get(key, n)
        write(folder, "\n".join(lines), f"{file}.json")

    assert refusal(db, folder / "*.json", source_date=DAY, reject_limit=10**6).sqlstate == "23505"
    load(db, folder / "*.json", source_date=DAY, on_duplicate=on_duplicate)
    assert dict(rows(db, "SELECT _id::int, (data ->> 'n')::int FROM docs")) == expected
    assert dict(rows(db, "SELECT _id::int, n FROM stored_numbers")) == expected


def test_on_duplicate_needs_a_key(db, folder):
    db.execute("ALTER TABLE docs DROP CONSTRAINT docs_pkey")
    assert refusal(db, write(folder, "{}"), on_duplicate="skip").sqlstate == "55000"
