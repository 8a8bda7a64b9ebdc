import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest

TABLE = {"name": ["ash", "elm, old"], "n": [1, 2]}


@pytest.mark.parametrize(
    ("content", "load_args"),
    [
        ('name,n\nash,1\n"elm, old",2', {}),
        ('\n\n  \nname,n\n\nash,1\n , \n"",""\n,,,,\n"elm, old",2\n', {}),
        ('name, n\nash, 1\n"elm, old", 2\n', {}),
        ('"name", "n"\n"ash", "1"\n"elm, old", "2"\n', {}),
        ("Trees, by age\nname;n\nash;1\nelm, old;2\n", {}),
        ('"Trees, by age",\n,\nname,n\nash,1\n"elm, old",2\n', {}),
        ("\ufeffsep=|\r\nname|n\r\nash|1\r\nelm, old|2\r\n", {}),
        ('name,n,,\nash,1,,\n"elm, old",2,,\n', {}),
        ("name,n\nash,1\n'elm, old',2\n", {"quotechar": "'"}),
        ("name,n\nash,1\nelm\\, old,2\n", {"escapechar": "\\"}),
        ('# made, today\nname,n\nash,1# young\n# a "note\n"elm, old",2\n', {"comment": "#"}),
        ("name::n\nash::1\nelm, old::2\n", {"sep": "::"}),
        ("name§n\nash§1\nelm, old§2\n", {"sep": "§"}),
        ("name\tn\nash\t1\nelm, old\t2\n", {"sep": "\\t"}),
        (' name  n\nash 1 \n"elm, old"\t2\n', {"sep": "\\s+"}),
        ('ash,1\n"elm, old",2\n', {"names": ["name", "n"]}),
        ('a,b\nash,1\n"elm, old",2\n', {"names": ["name", "n"], "header": 0}),
        ('by,"us\nname,n\nash,1\n"elm, old",2\n', {"skiprows": 1}),
        ('Report,\n,\nname,n\nash,1\n"elm, old",2\n', {"header": 2}),
        ('Report\nname,n\nash,1\n"elm, old",2\n', {"header": "infer"}),
        ('name,n\nash,1\n"elm, old",2\nSource,\n,\n', {"skipfooter": 2}),
        ('by,us,today\n\nname,n\nash,1\n"elm, old",2\n', {"header": 1}),
        ('name,n\r\nash,1\r\n"elm, old",2\r\n\r\nSource: "us\r\n\r\n', {"skipfooter": 2}),
    ],
)
def test_the_same_table_however_it_is_laid_out(scanned, content, load_args):
    assert scanned(content, **load_args).values == TABLE


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("any.csv", content)
    return buffer.getvalue()


PACKERS = {
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("extension", PACKERS)
def test_compression_goes_by_the_extension_and_a_cut_file_is_refused(scanned, extension):
    packed = PACKERS[extension](b"n\n" + b"".join(b"%d\n" % n for n in range(5000)))
    assert scanned(packed, f"d.csv.{extension}").entry["rows"] == 5000
    assert scanned(packed[:-30], f"d.csv.{extension}").finding("unreadable-data").severity == "error"


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("price\n1,5\n2\n3,25\n4,5\n", {"price": [1.5, 2, 3.25, 4.5]}),
        ("task\nsweep\npaint, then dry\nrest\n", {"task": ["sweep", "paint, then dry", "rest"]}),
        ("task\nsweep\nrest\npaint, then dry\n", {"task": ["sweep", "rest", "paint, then dry"]}),
        (",price\n0,4\n1,5\n", {"column_1": [0, 1], "price": [4, 5]}),
        ("Preis, netto;Menge, kg\n1,5;2,5\n", {"Preis, netto": [1.5], "Menge, kg": [2.5]}),
        ('"two\nlines",b\n1,2\n', {"two\nlines": [1], "b": [2]}),
        ("a,a,a_2,\n1,2,3,4\n", {"a": [1], "a_3": [2], "a_2": [3], "column_4": [4]}),
        ("Report\nMarch\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("# note\n" * 60 + "a,b\n" + "1,2\n" * 30, {"a": [1] * 30, "b": [2] * 30}),
        ("name\nAnn\nSmith, Jo\nDoe, Al\n", {"name": ["Ann", "Smith, Jo", "Doe, Al"]}),
        ("amount\n1,234.50\n2,000.00\n", {"amount": [1234.5, 2000]}),
        ("name,\nash,1\n", {"name": ["ash"], "column_2": [1]}),
        ('v\n1.0\n""\n\n2.0\n\x1a', {"v": [1, None, 2]}),
        ('id\tsaid\n1\t"Hi" she said\n2\t"a" \n', {"id": [1, 2], "said": ['"Hi" she said', "a"]}),
        ('size,n\n2",1\n3",2\n', {"size": ['2"', '3"'], "n": [1, 2]}),
    ],
)
def test_layouts_that_invite_a_wrong_guess(scanned, content, values):
    assert scanned(content).values == values


@pytest.mark.parametrize(
    ("content", "load_args", "rule", "mentions"),
    [
        ("Report\na,b\n1,2\n3,4\nSource: x\nNote: y\nEnd\n", {}, "ragged-row", "skipfooter"),
        ("Report\nMarch\na,b\nx,2\ny,4\n", {"skiprows": 1}, "doubtful-header", "skiprows"),
        ('a,b\n1,"say \\"hi\\""\n', {}, "unclosed-quote", "escapechar"),
        (",,\n,,\n", {}, "empty-file", "empty"),
        ("a,b\n", {"skiprows": 5}, "empty-file", "skipped"),
        (
            f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 99\n",
            {},
            "unreadable-data",
            "lfs",
        ),
    ],
)
def test_a_layout_that_cannot_be_told_names_its_cause(scanned, content, load_args, rule, mentions):
    finding = scanned(content, **load_args).finding(rule)
    assert mentions in f"{finding.message} {finding.hint}"


def test_no_header(scanned):
    assert "header: null" in scanned("1,2.5\n3,4.5\n").finding("doubtful-header").hint
    assert scanned("1,2.5\n3,4.5\n", header=None).values == {"column_1": [1, 3], "column_2": [2.5, 4.5]}


@pytest.mark.parametrize("last", ["Total,4", "Grand total:,4", ",Summe"])
def test_a_totals_row_gets_a_warning(scanned, last):
    warning = scanned(f"tree,n\nash,1\nelm,2\n{last}\n\n").finding("totals-row")
    assert (warning.severity, warning.line) == ("warning", 4)
    assert "skipfooter" in warning.hint


@pytest.mark.parametrize("size", [16, 100, 1 << 20])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (b"1,2,3", "ragged-row"),
        (b"1", "ragged-row"),
        (b'1,"open', "unclosed-quote"),
        (b'1,"open\n2,fine\n3,"other"', "unclosed-quote"),
        (b"1,cr\xe8me", "wrong-encoding"),
    ],
)
def test_a_fault_is_reported_on_its_physical_line(scanned, block_size, size, end, fault, rule):
    block_size(size)
    content = b"Title\n\nid,note\n" + b'1,"two\nlines"\n\n2,fine\n' * 15 + fault + b"\n4,fine\n"
    (error,) = scanned(content.replace(b"\n", end.encode())).errors
    assert (error.rule, error.line) == (rule, 64)


def test_utf16_without_a_mark_is_not_read_as_utf8(scanned):
    assert "encoding" in scanned("a,b\n1,2\n".encode("utf-16-le")).finding("wrong-encoding").hint


def test_a_pandas_type_pads_rows_and_keeps_the_arguments_that_apply(scanned):
    found = scanned("a;b;c\n1;2\n", type="pandas.CSVDataset", delimiter=";", usecols=["a", "c"], engine="c")
    assert found.types == {"a": "integer", "c": "empty"}
