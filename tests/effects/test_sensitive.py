"""Which files are sensitive: the policy's globs, and what comes out of archives."""

import shutil
import subprocess

import pytest
from support.workspace import build_sample

from nightlatch.model.effects import Kind, Level


@pytest.fixture
def sample(scratch):
    made = build_sample(scratch)
    made.write({"exports/a.csv": "private", "exports/b.csv": "private", "full/mine.txt": "ordinary"})
    return made


@pytest.mark.parametrize(
    ("glob", "covered", "spared"),
    [
        ("/top/**", "top/a /top/a", "src/top/a"),
        ("win\\**", "win/a win/b/c", "wind/a"),
        (".\\hr\\*.csv", "hr/a.csv", "hr/a.txt"),
        ("my\\#notes", "my#notes", "notes"),
        ("*.xlsx", "B.XLSX d/b.xlsx", "b.xls ~/b.xlsx"),
        ("Exports/", "exports/a src/EXPORTS/a", "exports.md"),
        ("[!a].csv", "A.csv b.csv", "a.csv"),
        ("*.{csv,xlsx}", "a.csv d/a.xlsx", "a.txt"),
        ("exports/**, *.{xls,ods},hr", "exports/a b.ods d/hr/a", "ods"),
        ("a[,b]c,d", "a,c,d abc d", "c a"),
        ("**/hr/**/*.csv", "hr/a.csv d/hr/a.csv hr/d/a.csv", "d/a.csv"),
        ("../other-repo/**", "../other-repo/a.txt", "other-repo/a.txt"),
        ("~/Documents", "~/Documents/report.pdf", "Documents/a"),
    ],
)
def test_a_glob_covers_what_its_author_means(sample, glob, covered, spared):
    paths = f"{covered} {spared}".split()
    found = [it for it in paths if sample.worst(f"cat {it}", sensitive=(glob,)).sensitive]
    assert found == covered.split()


def marks(sample, *commands):
    """Runs each as a call of its own, and returns all that they mark."""
    marked = frozenset()
    for command in commands:
        effects = sample.effects(command, sensitive=("exports/**", "*.xlsx"), marked=marked)
        assert max(it.level for it in effects) <= Level.L1, command
        marked |= {it.target for it in effects if it.sensitive and it.kind is Kind.WRITE}
        subprocess.run(["bash", "-ec", command], cwd=sample.root, check=True, capture_output=True)
    return marked


def python(code):
    return f'python3 -c "import shutil, tarfile, zipfile; {code}"'


PACK = "tar czf b.tgz exports"
ZIP = python("shutil.make_archive('b', 'zip', '.', 'exports')")


@pytest.mark.parametrize(
    ("commands", "copy"),
    [
        ([PACK, "mkdir u; tar xzf b.tgz -C u"], "u/exports/a.csv"),
        ([PACK, "cd full; tar xzf ../b.tgz"], "full/exports/a.csv"),
        ([PACK, "tar xzf b.tgz --strip-components=1"], "a.csv"),
        ([PACK, "gzip -dc b.tgz | tar x -C full"], "full/exports/a.csv"),
        ([PACK, "gunzip b.tgz", "tar xf b.tar -C full"], "full/exports/a.csv"),
        ([PACK, "cp b.tgz c.tgz; tar xf c.tgz -C full; mv full/exports moved"], "moved/a.csv"),
        ([PACK, "mkdir u; tar xf b.tgz -C u --transform s/exports/e/"], "u/e/a.csv"),
        ([f"{PACK}; tar xf b.tgz -C full"], "full/exports/a.csv"),
        (["tar c -C exports . | tar x -C full"], "full/a.csv"),
        (["tar cf b.tar -C exports .", "tar xf b.tar"], "a.csv"),
        (["zip -r b exports", "unzip b -d full"], "full/exports/a.csv"),
        ([ZIP, "unzip -j b.zip"], "a.csv"),
        ([ZIP, python("zipfile.ZipFile('b.zip').extractall('full')")], "full/exports/a.csv"),
        ([PACK, python("shutil.unpack_archive('b.tgz', 'full')")], "full/exports/a.csv"),
        (["touch docs/a.xlsx", "gzip -r docs"], "docs/a.xlsx.gz"),
        (["touch a.xlsx", "gzip -k -S .z a.xlsx README.md"], "a.xlsx.z"),
    ],
)
def test_an_archive_carries_the_mark_to_its_files_and_no_further(sample, commands, copy):
    if "zip " in commands[-1].replace("gzip", "") and not (shutil.which("zip") and shutil.which("unzip")):
        pytest.skip("zip and unzip are not installed")
    marked = marks(sample, *commands)
    assert (sample.root / copy).is_file()
    paths = (copy, "README.md", "README.md.z", "full/mine.txt", "src/app.py")
    assert [it for it in paths if sample.worst(f"cat {it}", marked=marked).sensitive] == [copy]


def test_restoring_a_backup_of_the_workspace_marks_none_of_its_ordinary_files(sample):
    pack = "tar czf build/b.tgz --exclude build --exclude .git --exclude nightlatch.yaml ."
    assert marks(sample, pack, "tar xzf build/b.tgz") == {str(sample.root / "build/b.tgz")}


def test_names_that_cannot_be_listed_hold_only_a_sensitive_archive(sample):
    sample.write({"b.tar.zst": "not readable"})
    assert sample.worst("tar xf b.tar.zst").level is Level.L1
    assert sample.worst("tar xf b.tar.zst", sensitive=("*.zst",)).rule == "file.write-unresolved"
