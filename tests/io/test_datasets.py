import shutil
import subprocess
import sys

import pytest

from tests.scoring.layouts import boxes, davis, fbms, save
from uvos.errors import UserError
from uvos.io.datasets import open_dataset, own_truth
from uvos.io.labels import mask_files

MASKS = [boxes((1, 5, 15))] * 3
TWO = {"cow": MASKS, "bear": MASKS}


def names(dataset):
    return [sequence.name for sequence in dataset.sequences]


def test_davis_2016_is_found_inside_the_folder_that_it_unpacks_to(tmp_path):
    davis(tmp_path / "DAVIS", TWO, 2016, "Annotations")
    dataset = open_dataset(tmp_path)
    assert (dataset.protocol, names(dataset)) == ("davis2016", ["cow", "bear"])
    assert dataset.sequences[0].truth == tmp_path / "DAVIS/Annotations/480p/cow"


def test_only_the_whole_split_goes_by_its_name(tmp_path):
    davis(tmp_path, {f"clip{n}": MASKS for n in range(20)}, 2016, "Annotations")
    assert open_dataset(tmp_path).title == "DAVIS 2016 val"
    assert open_dataset(tmp_path, sequences=["clip3"]).title == "DAVIS 2016 val, 1-sequence subset"


def test_a_list_saved_on_windows(tmp_path):
    davis(tmp_path, TWO)
    (tmp_path / "ImageSets/2017/val.txt").write_bytes(b"\xef\xbb\xbfbear \r\n\r\ncow\r\nbear")
    assert names(open_dataset(tmp_path)) == ["bear", "cow"]


def test_davis_2017_says_how_to_use_the_other_labels(tmp_path):
    davis(tmp_path, TWO, labels="Annotations")
    with pytest.raises(UserError, match=r"Annotations_unsupervised.*davis2017-semi"):
        open_dataset(tmp_path)
    assert open_dataset(tmp_path, protocol="davis2017-semi").sequences[0].truth.parts[-3] == "Annotations"


def test_the_2017_archive_also_lists_the_2016_split(tmp_path):
    davis(tmp_path, TWO, labels="Annotations")
    (tmp_path / "ImageSets/2016").mkdir()
    (tmp_path / "ImageSets/2016/val.txt").write_text("bear\n")
    older = open_dataset(tmp_path, protocol="davis2016")
    assert names(older) == ["bear"]
    assert older.title.endswith("with 2017's labels")
    assert names(open_dataset(tmp_path, protocol="davis2017-semi")) == ["cow", "bear"]


def test_test_dev_has_no_truth(tmp_path):
    davis(tmp_path, TWO, 2019, labels=None, split="test-dev")
    assert [sequence.truth for sequence in open_dataset(tmp_path, "test-dev").sequences] == [None, None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "vall"}, "no split vall; it has val"),
        ({"sequences": ["bear", "baer"]}, "no sequence baer; it has cow, bear"),
        ({"protocol": "fbms"}, "cannot be scored with protocol fbms"),
    ],
)
def test_a_wrong_choice_says_what_there_is(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        open_dataset(davis(tmp_path, TWO), **options)


def test_a_damaged_copy_is_refused(tmp_path):
    davis(tmp_path, TWO)
    (tmp_path / "Annotations_unsupervised/480p/bear/00001.png").unlink()
    with pytest.raises(UserError, match=r"bear/00001\.png: missing"):
        open_dataset(tmp_path)
    shutil.rmtree(tmp_path / "JPEGImages/480p/cow")
    with pytest.raises(UserError, match=r"cow: missing, but listed"):
        open_dataset(tmp_path)


def test_fbms_defaults_to_its_test_split_where_that_is_unpacked(tmp_path):
    fbms(tmp_path, "cars2", MASKS, split="Trainingset")
    assert open_dataset(tmp_path).title == "FBMS-59 train, 1-sequence subset"
    fbms(tmp_path, "cars1", MASKS)
    assert names(open_dataset(tmp_path)) == ["cars1"]
    assert (
        names(open_dataset(tmp_path, "train")) == names(open_dataset(tmp_path / "Trainingset")) == ["cars2"]
    )


def test_own_labels_may_cover_some_clips_and_frames(tmp_path):
    folder = save(tmp_path / "a[1]", MASKS, ["f_10", "f_2", "._f_2"])
    assert open_dataset(tmp_path) is None
    assert own_truth(tmp_path, ["a[1]", "b"]) == {"a[1]": folder}
    assert own_truth(folder, ["clip"]) == {"clip": folder}
    assert [path.stem for path in mask_files(folder)] == ["f_2", "f_10"]
    with pytest.raises(UserError, match="no ground truth for any clip"):
        own_truth(folder, ["one", "two"])


def test_listing_and_tables_import_nothing_heavy():
    code = "import sys, uvos.io.datasets, uvos.scoring.tables; print({'numpy', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
