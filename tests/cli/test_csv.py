"""CSV as people save it gives the clean file's answers, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import assert_same_bits

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

HEADER = "id,age,annual income,score\n"
BODY = "007,34,52000.5,0.125\n008,51,1234567.25,-1.5\n009,,18000,3e-05\n"
CLEAN = HEADER + BODY
ROWS = pd.read_csv(io.StringIO(CLEAN)).drop(columns="id")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def quote_all(text, separator=","):
    lines = (line.split(",") for line in text.splitlines())
    return "".join(separator.join(f'"{cell}"' for cell in line) + "\n" for line in lines)


SAME_TABLE = {
    "clean": CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "UTF-32 without a mark": CLEAN.encode("utf-32-le"),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "thousands points": GERMAN.replace("52000", "52.000").replace("1234567", "1.234.567"),
    "thousands spaces": GERMAN.replace("18000", "18\u00a0000"),
    "thousands commas": CLEAN.replace("18000", '"18,000"'),
    "typographic minus": CLEAN.replace("-1.5", "\u22121.5"),
    "quotes": quote_all(CLEAN),
    "space after commas": CLEAN.replace(",", ", "),
    "space before quotes": quote_all(CLEAN, ", "),
    "title": "Customers, March\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "title with numbers": "In 2024\nRows:,3\nExported by,Ann,,\nYear:,2024,,\n" + CLEAN,
    "a year for a title": "2024\n" + CLEAN,
    "hint for Excel": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n008", "\n\n  \n,,,\n008") + "\n,,,\n\n",
    "comma after every row": CLEAN.replace("\n", ",\n"),
    "comma after the data only": HEADER + BODY.replace("\n", ",\n"),
    "comma after the header only": HEADER.replace("\n", ",\n") + BODY,
    "other letter case": " ID ,Age,ANNUAL_INCOME, Score \n" + BODY,
    **{
        f"missing as {word}": CLEAN.replace("009,,", f"009,{word},")
        for word in ("NA", "n/a", "NaN", "NULL", "None", "#N/A", "<NA>", r"\N", "?", " ")
    },
}


@pytest.mark.parametrize("name", SAME_TABLE)
@pytest.mark.parametrize("kind", ["named", "unnamed"])
def test_the_same_table_gives_the_same_answers(predict, request, kind, name):
    model = request.getfixturevalue(kind)
    expected = model.predict(ROWS if kind == "named" else ROWS.to_numpy()).tolist()
    done = predict(model, SAME_TABLE[name], "--keep", "id")
    assert done.status == 0, done.err
    assert done.out.lower().splitlines() == [
        "id,prediction",
        *(f"00{7 + row},{value!r}" for row, value in enumerate(expected)),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "data.csv: the file is empty"),
        (CLEAN.replace("1234567.25", "#DIV/0!"), "row 3, column 'annual income': '#DIV/0!' is not"),
        ("Title\n\n" + CLEAN.replace("009,", "\n009,-"), "row 7, column 'age': '-' is not"),
        (CLEAN.replace("-1.5", "inf"), "row 3, column 'score': the value is infinite"),
        (CLEAN.replace("-1.5", "1e39"), "row 3, column 'score': the value is infinite"),
        (CLEAN.replace("-1.5", "-1,5"), "row 3 has 5 cells, but the table has 4 columns"),
        (
            CLEAN.replace("-1.5", '"-1,5"'),
            "'-1,5' is not a number in a file read with a decimal po",
        ),
        (GERMAN.replace("-1,5", "-1.5"), "'-1.5' is not a number in a file read with a decimal co"),
        (CLEAN.replace("18000", '"1,80,0"'), "'1,80,0' is not a number"),
        (CLEAN[:-10], "row 4 has 3 cells"),
        (CLEAN.replace("008", '"008'), "row 3 has a quote that is not closed"),
        (CLEAN.replace("007", '"007').replace("009", '"009"'), "row 2 has a quote that is not"),
        (HEADER + BODY.replace("\n", ",\n") * 40 + "1,2,3,4,5\n", "row 122 has a value beyond"),
        (CLEAN.replace("score", "skore"), "the file lacks: 'score'; there are 'id', 'age'"),
        (CLEAN.replace("id", "age"), "columns 1 and 2 could each be 'age'"),
        (BODY, "pass --no-header"),
        (HEADER + "id,years,euros,points\n" + BODY, "row 2, column 'age': 'years'"),
        ("age;annual income;score\n3;52.000;1\n", "row 2, column 'annual income': '52.000' could"),
        ("age\tannual income\tscore\n3\t52.000\t1\n", "pass --decimal"),
        ('age,annual income,score\n3,"52,000",1\n', "pass --decimal"),
        (CLEAN.replace("51", "51°").encode("cp1252"), "row 3, column 'age': the text is not UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "cut short"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be read to its end"),
        (b"PK\x03\x04....", "a workbook"),
        (CLEAN.replace("51", "\x1b[31m"), r"'\x1b[31m' is not a number"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_is_named(predict, named, data, cause):
    assert cause in predict(named, data).error


@pytest.mark.parametrize(
    ("data", "options", "row"),
    [
        ("age;annual income;score\n3;52.000;1\n", ["--decimal", "comma"], [3, 52000, 1]),
        ("age;annual income;score\n3;52.000;1\n", ["--decimal", "point"], [3, 52, 1]),
        ("age,annual income,score\n-,-999,1\n", ["--na", "-", "--na=-999"], [np.nan, np.nan, 1]),
        ("age,annual income,score\n-999.0,-9.99e2,1\n", ["--na=-999"], [np.nan, np.nan, 1]),
        ("age:annual income:score\n30:9e5:true\n", ["--delimiter", ":"], [30, 9e5, 1]),
        ("30,9e5,FALSE\n", ["--no-header"], [30, 9e5, 0]),
        ("score,x,annual income,age\n1,caf\xe9,9e5,30\n".encode("cp1252"), [], [30, 9e5, 1]),
    ],
)
def test_options_settle_a_doubt(predict, named, data, options, row):
    expected = named.predict(pd.DataFrame([row], columns=ROWS.columns))
    assert_same_bits(predict(named, data, *options).table["prediction"].to_numpy(), expected)


def test_another_encoding(predict, named):
    data = CLEAN.replace("007", "Zoë").encode("cp1252")
    assert "--encoding" in predict(named, data, "--keep", "id").error
    assert predict(named, data, "--keep", "id", "--encoding", "cp1252").table["id"][0] == "Zoë"


def test_skipped_and_suspect_rows_get_a_warning(predict, named):
    done = predict(named, CLEAN.replace("\n008", "\n,,,\n\n008") + "Total,85,1,2\n\n")
    assert len(done.table) == 4
    assert "empty rows were skipped (2 in all; the first is row 3)" in done.err
    assert "row of totals was scored (1 in all; the first is row 7)" in done.err
    assert predict(named, CLEAN + "\n,,,\n").err == ""


@pytest.mark.parametrize(
    "above",
    [
        BODY * 20,
        "007,34\n",
        "x,oops,52000.5,bad\n",
        "x,NA,NA,NA\n",
        "x,#DIV/0!,#WERT!,####\n",
        "x,12%,$5,<0.1\n",
        "x,TBD,-,n.a.\n",
        "007,,,\n",
        "007;34;52000;1\n",
    ],
    ids=lambda text: text[:20],
)
def test_data_above_the_header_are_not_a_title(predict, named, above):
    n_above = above.count("\n") + 1
    error = predict(named, "Title\n" + above + CLEAN).error
    assert f"row 2 could be data, but the header is below it, in row {n_above + 1}" in error
    assert f"--skip-rows {n_above} " in error
    assert predict(named, "Title\n" + above + CLEAN, "--skip-rows", n_above) == predict(
        named, CLEAN
    )


def test_an_id_above_the_header_is_not_a_title(predict, named):
    assert "row 1 could be data" in predict(named, "A17,,,\n" + CLEAN.replace("\n00", "\nA")).error


def test_a_year_above_a_column_of_words_is_a_title(predict, named):
    table = CLEAN.replace("\n00", "\nA")
    assert predict(named, "2024,,,\n" + table) == predict(named, table)


def test_the_content_tells_the_compression(predict, run, named):
    from xopen import xopen

    expected = predict(named, CLEAN)
    with xopen("packed.csv", "w", format="zst", threads=0) as file:
        file.write(CLEAN)
    Path("plain.csv.gz").write_text(CLEAN)
    for name in ("packed.csv", "plain.csv.gz"):
        assert run("predict", "model.ff", name) == expected


def test_text_after_a_quote_beside_a_cell_of_two_lines(predict, named):
    done = predict(
        named, 'id,note,age,annual income,score\n"5" pipe,"a\nb",1,2,3\n', "--keep", "id"
    )
    assert list(done.table["id"]) == ["5 pipe"]


@pytest.mark.parametrize(
    ("limit", "data", "cause"),
    [
        ("csv_source.MOST_EMPTY_ROWS", CLEAN + "\n" * 500, "row 4 is followed by more empty rows"),
        ("csv_rows.MOST_COLUMNS", "x," * 300 + CLEAN, "row 1 has more cells"),
        ("csv_rows.MOST_COLUMNS", CLEAN + "," * 900, "row 5 has more cells"),
        ("csv_rows.LONGEST_ROW", CLEAN + "x," * 900, "row 5 is longer"),
        ("csv_rows.LONGEST_ROW", "\n" * 150 + CLEAN, "the table does not start"),
    ],
    ids=["empty rows", "header", "cells", "length", "start"],
)
def test_a_limit_is_named(predict, named, monkeypatch, limit, data, cause):
    monkeypatch.setattr("fastforest._cli.data.encodings.PIECE_BYTES", 97)
    monkeypatch.setattr(f"fastforest._cli.data.{limit}", 200)
    error = predict(named, data).error
    assert cause in error
    assert "limit" in error


def test_a_header_alone_gives_a_header(predict, named, unnamed):
    for model in (named, unnamed):
        assert predict(model, HEADER, "--keep", "id") == (0, "id,prediction\n", "")


def test_names_that_differ_only_in_case(predict, people):
    from sklearn.tree import DecisionTreeRegressor

    X = people.set_axis(["a", "A", "b"], axis=1)
    model = DecisionTreeRegressor(random_state=0).fit(X, X["b"] + X["a"])
    done = predict(model, X[["b", "A", "a"]].rename(columns={"b": "B"}).to_csv(index=False))
    assert_same_bits(done.table["prediction"].to_numpy(), model.predict(X))


class TestByPosition:
    @pytest.mark.parametrize("delimiter", [",", " ", "\t", ";", "   "])
    @pytest.mark.parametrize("header", ["", "a b c"])
    def test_as_numpy_writes(self, predict, unnamed, people, delimiter, header):
        file, header = io.StringIO(), header.replace(" ", delimiter)
        np.savetxt(file, people, delimiter=delimiter, header=header, comments="")
        got = predict(unnamed, file.getvalue()).table["prediction"].to_numpy()
        assert_same_bits(got, unnamed.predict(people.to_numpy()))

    def test_numbers_as_names_are_a_doubt(self, predict, unnamed):
        data = "0,1,2\n30,9e5,1\n"
        assert "pass --header or --no-header" in predict(unnamed, data).error
        assert len(predict(unnamed, data, "--header").table) == 1
        assert len(predict(unnamed, data, "--no-header").table) == 2

    def test_a_column_is_kept_by_number(self, predict, unnamed):
        done = predict(unnamed, BODY.replace("00", "A", 1), "--keep", "1")
        assert [line[:3] for line in done.out.splitlines()] == ["1,p", "A7,", "008", "009"]

    @pytest.mark.parametrize(
        ("data", "cause"),
        [
            (CLEAN, "takes 3 columns by position, but the file has 4; name the others with --keep"),
            ("1,2\n3,4\n", "the file has 2"),
            ("a|b,1,2,3\nc|d,4,5,6\n", "split at '|'; see --delimiter"),
            ("1,2\n3,4,5\n6,7,8\n", "row 1 has 2 cells"),
            ("1,oops,3\n4,5,6\n", "row 1, column '2': 'oops'"),
            ("#DIV/0!,#DIV/0!,#REF!\n4,5,6\n", "row 1, column '1': '#DIV/0!' is not a number"),
            ("Err:502,#VALUE!\n4,5,6\n7,8,9\n", "row 1 has 2 cells"),
            ("oops,oops,oops\n4,5,6\n", "could be a header or data"),
            ("12%,$5,-\n4,5,6\n", "could be a header or data"),
            ("1,,\nx,y,z\n4,5,6\n", "row 2, column '1': 'x'"),
        ],
    )
    def test_no_row_is_dropped_in_silence(self, predict, unnamed, data, cause):
        assert cause in predict(unnamed, data).error

    def test_a_first_row_of_missing_values_is_data(self, predict, unnamed):
        assert len(predict(unnamed, "NA,NA,NA\n4,5,6\n").table) == 2
        assert len(predict(unnamed, "void,gap,void\n4,5,6\n", "--na=void", "--na=gap").table) == 2

    def test_one_column(self, predict):
        from sklearn.tree import DecisionTreeRegressor

        model = DecisionTreeRegressor().fit([[1.2], [1.7], [9]], [1, 2, 3])
        assert predict(model, "x\n1\n1.8\n").out == "prediction\n1\n2\n"
        assert predict(model, "1,8\n9,1\n", "--delimiter", ";").out == "prediction\n2\n3\n"
        assert "the file has 2" in predict(model, "1,8\n9,1\n").error


@pytest.mark.usefixtures("small_blocks")
class TestManyBlocks:
    @pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
    def test_types_change_late(self, predict, named, line_end, encoding):
        rows = [f"{i};{20 + i};{9000 * i};" for i in range(40)] + ["é;30,5;NA;-0,25"]
        text = line_end.join([HEADER.strip().replace(",", ";"), *rows])
        X = pd.read_csv(io.StringIO(text), sep=";", decimal=",")
        done = predict(named, text.encode(encoding), "--keep", "id")
        assert done.err == ""
        assert list(done.table["id"]) == list(X.pop("id"))
        assert_same_bits(done.table["prediction"].to_numpy(), named.predict(X))

    def test_the_decimal_mark_cannot_change(self, predict, named):
        data = GERMAN + "1;2;3;4\n" * 40 + "1;2;3.5;4\n"
        assert "row 45, column 'annual income'" in predict(named, data, "-o", "out.csv").error

    @pytest.mark.parametrize("line_end", ["\n", "\r\n"])
    def test_rows_are_counted_as_a_spreadsheet_does(self, predict, named, line_end):
        data = HEADER + '"two\nlines",1,2,3\n\n \n' * 30 + "x,1,2,three\n"
        done = predict(named, data.replace("\n", line_end), "-o", "out.csv")
        assert "row 92, column 'score'" in done.error

    @given(st.lists(st.text('ab ",;\n\r\té0', max_size=9), min_size=1, max_size=30))
    def test_kept_text_is_unchanged(self, predict, named, ids):
        file = io.StringIO()
        csv.writer(file).writerows([HEADER.strip().split(","), *([id, 1, 2, 3] for id in ids)])
        done = predict(named, file.getvalue(), "--keep", "id", "--verbatim")
        assert [row[0] for row in csv.reader(io.StringIO(done.out, newline=""))] == ["id", *ids]

    def test_damaged_files_give_answers_or_one_line(self, predict, named, unnamed):
        rng = np.random.default_rng(0)
        noise = list(b'",;\t \n\r\x00\xff.-e1x')
        for trial in range(80):
            data = np.frombuffer((CLEAN + BODY * 3).encode(), np.uint8).copy()
            data[rng.integers(len(data), size=2)] = rng.choice(noise, 2)
            model = (named, unnamed)[trial % 2]
            done = predict(model, data.tobytes(), "--keep", "1", "-o", "out.csv")
            if done.status:
                assert done.error.startswith("fastforest: error: data.csv: ")
            else:
                assert len(pd.read_csv("out.csv")) == 12


@pytest.mark.parametrize("mark", [".", ","])
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=50))
def test_numbers_are_read_to_the_last_bit(mark, values):
    import pyarrow as pa

    from fastforest._cli.data.numbers import NumberReader

    texts = [form % value for value in values for form in ("%r", "%.25e", "%+.17G", "%f")]
    texts += ["9007199254740993", "2.4703282292062328e-324", "1e999", "-0", "5.", ".5"]
    cells = pa.array([text.replace(".", mark) for text in texts])
    assert_same_bits(NumberReader(mark, (), True).read(cells), np.array(list(map(float, texts))))
