"""Loads exports with the libraries that they are for, and saves what each saw as arrays.

    python read_back.py EXPORTS TRUTH OUT

It runs in the environment of envs/readers.txt. TRUTH holds the true masks and boxes, for TrackEval.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools import mask as rle

exports, truth = Path(sys.argv[1]), np.load(sys.argv[2])
out = Path(sys.argv[3])


def cvat():
    import shutil

    import datumaro

    shutil.unpack_archive(exports / "cvat/m/cam.zip", out / "cvat")
    dataset = datumaro.Dataset.import_from(str(out / "cvat"), "datumaro")
    names, labels, kinds = dataset.categories()[datumaro.AnnotationType.label], 0 * truth, set()
    for item in dataset:
        for mask in item.annotations:
            labels[item.attributes["frame"]][mask.image > 0] = mask.attributes["track_id"]
            kinds.add(f"{mask.attributes['track_id']} {names[mask.label].name}")
    return {"labels": labels, "kinds": sorted(kinds)}


def coco():
    from pycocotools.coco import COCO

    dataset, labels, kinds, pictures = COCO(exports / "coco/m/cam/annotations.json"), 0 * truth, set(), []
    for image in dataset.imgs.values():
        pictures.append(np.asarray(Image.open(exports / "coco/m/cam/images" / image["file_name"])))
        for each in dataset.imgToAnns[image["id"]]:
            assert rle.toBbox(each["segmentation"]).tolist() == each["bbox"]
            labels[image["id"] - 1][dataset.annToMask(each) > 0] = each["track_id"]
            kinds.add(f"{each['track_id']} {dataset.cats[each['category_id']]['name']}")
    return {"labels": labels, "kinds": sorted(kinds), "pictures": pictures}


def yolo():
    import supervision

    folder = exports / "yolo/m/cam"
    paths = (str(folder / name) for name in ("images", "labels", "data.yaml"))
    dataset = supervision.DetectionDataset.from_yolo(*paths)
    kinds = np.full(truth.shape, "", "U8")
    for path, _, detections in dataset:
        for mask, class_ in zip(detections.mask, detections.class_id, strict=True):
            kinds[int(Path(path).stem.split("_")[-1])][np.asarray(mask)] = dataset.classes[class_]
    return {"kinds": kinds}


def youtube_vis():
    dataset, labels = json.loads((exports / "youtube_vis/m/cam.json").read_text()), 0 * truth
    for track in dataset["annotations"]:
        for frame, coded in enumerate(track["segmentations"]):
            if coded:
                labels[frame][rle.decode(coded) > 0] = track["id"]
    files = (exports / "youtube_vis/m" / name for name in dataset["videos"][0]["file_names"])
    return {"labels": labels, "pictures": [np.asarray(Image.open(file)) for file in files]}


def trackers():
    import trackeval

    lines = {"mot_challenge": [], "mots": []}
    for frame, labels in enumerate(truth, 1):
        for id_ in np.unique(labels[labels > 0]):
            coded = rle.encode(np.asfortranarray(labels == id_, np.uint8))
            x, y, width, height = rle.toBbox(coded)
            lines["mot_challenge"].append(f"{frame},{id_},{x + 1},{y + 1},{width},{height},1,1,1")
            lines["mots"].append(
                f"{frame} {id_} 2 {coded['size'][0]} {coded['size'][1]} {coded['counts'].decode()}"
            )
    figures = {}
    kits = trackeval.datasets.MotChallenge2DBox, trackeval.datasets.MOTSChallenge
    for (name, rows), kit in zip(lines.items(), kits, strict=True):
        (out / name / "cam/gt").mkdir(parents=True)
        (out / name / "cam/gt/gt.txt").write_text("\n".join(rows))
        folders = {"GT_FOLDER": str(out / name), "TRACKERS_FOLDER": str(exports / name)}
        dataset = kit(folders | {"SKIP_SPLIT_FOL": True, "SEQ_INFO": {"cam": len(truth)}})
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("m", "cam"), "pedestrian")
        figures[name] = trackeval.metrics.HOTA().eval_sequence(data)["HOTA"]
    return figures


def movement():
    from movement.io import load_dataset

    poses = load_dataset(exports / "movement/m/cam.csv", source_software="DeepLabCut", fps=25)
    position = poses.position.squeeze("keypoint").transpose("individual", "time", "space")
    return {"position": position.values, "time": poses.time.values}


for reader in (cvat, coco, yolo, youtube_vis, trackers, movement):
    np.savez(out / reader.__name__, **reader())
