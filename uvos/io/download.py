"""Downloads and archives. A file or dataset appears under its name only once it is whole."""

import hashlib
import tempfile
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from tqdm import tqdm

from uvos.errors import UserError
from uvos.io.atomic import atomic
from uvos.io.datasets import is_dataset

_TIMEOUT_SECONDS = 60
_DAVIS = "https://data.vision.ee.ethz.ch/csergi/share/davis"
_FBMS = "https://lmb.informatik.uni-freiburg.de/resources/datasets/fbms"
DATASETS = {
    "davis2016": ("https://graphics.ethz.ch/Downloads/Data/Davis/DAVIS-data.zip",),
    "davis2017": (f"{_DAVIS}/DAVIS-2017-Unsupervised-trainval-480p.zip",),
    "davis2017-test-dev": (f"{_DAVIS}/DAVIS-2019-Unsupervised-test-dev-480p.zip",),
    "fbms": (f"{_FBMS}/FBMS_Trainingset.zip", f"{_FBMS}/FBMS_Testset.zip"),
}


def download(url: str, target: Path, sha256: str | None = None) -> Path:
    digest = hashlib.sha256()
    try:
        with (
            urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
            atomic(target) as partial,
            partial.open("wb") as file,
        ):
            if response.headers.get_content_type() == "text/html":
                raise UserError(f"{url}: gave a web page, not a file; download it in a browser")
            size = int(response.headers.get("Content-Length", 0))
            with tqdm(desc=target.name, total=size or None, unit="B", unit_scale=True) as bar:
                while block := response.read(2**20):
                    bar.update(file.write(block))
                    digest.update(block)
            if file.tell() < size:
                raise UserError(f"{url}: the download stopped after {file.tell():,} of {size:,} bytes")
            if sha256 and digest.hexdigest() != sha256:
                raise UserError(f"{url}: its SHA-256 is {digest.hexdigest()}, not {sha256}")
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(f"{url}: could not be downloaded to {target} ({error})") from error
    return target


def unpack(archive: Path, folder: Path) -> None:
    """Extract a zip archive into ``folder``, and nowhere else: ``zipfile`` makes no links."""
    try:
        with zipfile.ZipFile(archive) as members:
            for name in map(PurePosixPath, members.namelist()):
                if name.is_absolute() or ".." in name.parts:
                    raise UserError(f"{archive}: {name} points outside the archive")
            members.extractall(folder, tqdm(members.infolist(), desc="unpacking", unit="file", delay=1))
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{archive}: could not be unpacked ({error})") from error


def fetch_dataset(name: str, folder: Path) -> Path:
    """Make ``folder`` the root of the dataset, unless it is one already."""
    if name not in DATASETS:
        raise UserError(f"no dataset {name}; there are {', '.join(DATASETS)}")
    if is_dataset(folder):
        return folder
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder}: already holds something else; choose an empty folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        root = Path(scratch, "root")
        for url in DATASETS[name]:
            unpack(download(url, Path(scratch, PurePosixPath(url).name)), root)
        if not is_dataset(root):
            raise UserError(f"{DATASETS[name][0]}: the archive is not laid out as {name}")
        root.replace(folder)
    return folder
