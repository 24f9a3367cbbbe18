#!/usr/bin/env python3
"""Hold the score of `layerscope compare --truth` against pycocotools and NumPy, on LiteRT's own outputs.

    check_scores.py LAYERSCOPE PHOTOS --boxes YOLO_FOLDER DETECTOR... --masks MASK_FOLDER SEGMENTER...

PHOTOS are COCO's, and the labels are numbered as COCO's 80 classes (boxes) and its category ids (masks). A detector is
an SSD with its own suppression, or a YOLOv5 or YOLOv8 head of 80 classes or of persons alone. A segmenter gives the
Pascal VOC class of each pixel. Each model is tried with every way to fit a picture. Scores must agree within 0.005.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

TOLERANCE = 0.005
LEAST_SCORE, SUPPRESSING_OVERLAP, MOST_BOXES = 0.001, 0.6, 100
CROWD_EVERY = 9
COCO_IDS = [number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
COCO_IDS_OF_VOC = [5, 2, 16, 9, 44, 6, 3, 17, 62, 21, 67, 18, 19, 4, 1, 64, 20, 63, 7, 72]
UNSCORED = 255
LETTERBOX_GREY = 114

Array: TypeAlias = np.ndarray


@dataclass
class Fitted:
    pixels: Array
    zoom: Array  # from the photo's pixels to the input's, across and down; then `shift` is added
    shift: Array


def fitted(photo: Path, side: int, fit: str) -> Fitted:
    """By the nearest pixel. Smoother filters round differently in each library, which moves a score of few photos."""
    source = np.asarray(Image.open(photo).convert("RGB"))
    size = np.array(source.shape[1::-1])
    filled = np.floor(size * side / size.max() + 0.5).astype(int) if fit == "letterbox" else np.full(2, side)
    taken = np.full(2, side / (side / size.min())) if fit == "crop" else size
    start, margin = (size - taken) / 2, (side - filled) // 2
    x, y = ((start[i] + (np.arange(filled[i]) + 0.5) * (taken[i] / filled[i])).astype(int) for i in (0, 1))
    pixels = np.full((side, side, 3), LETTERBOX_GREY, np.uint8)
    pixels[margin[1] : margin[1] + filled[1], margin[0] : margin[0] + filled[0]] = source[y][:, x]
    return Fitted(pixels, filled / taken, margin - start * filled / taken)


class Network:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        self.interpreter.allocate_tensors()
        self.input = self.interpreter.get_input_details()[0]
        self.side = int(self.input["shape"][1])

    def pixel_options(self) -> list[str]:
        """An 8-bit input takes pixels as they are, and a float one takes them from 0 to 1."""
        scale, zero_point = self.input["quantization"]
        return ["--mean", str(zero_point), "--std", str(1 / scale if scale else 255)]

    def run(self, pixels: Array) -> list[Array]:
        is_float = self.input["dtype"] == np.float32
        self.interpreter.set_tensor(self.input["index"], (pixels / np.float32(255) if is_float else pixels)[None])
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(output["index"])[0] for output in self.interpreter.get_output_details()]


def suppressed(corners: Array, classes: Array, scores: Array) -> list[int]:
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
    waiting = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= LEAST_SCORE)]
    kept: list[int] = []
    while waiting.size and len(kept) < MOST_BOXES:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        low, high = (
            np.maximum(corners[best, :2], corners[waiting, :2]),
            np.minimum(corners[best, 2:], corners[waiting, 2:]),
        )
        shared = (high - low).clip(0).prod(axis=1)
        overlaps = shared > SUPPRESSING_OVERLAP * (areas[best] + areas[waiting] - shared)
        waiting = waiting[~(overlaps & (classes[waiting] == classes[best]))]
    return kept


def detections(outputs: list[Array], side: int) -> tuple[Array, Array, Array, list[int]]:
    """Corners in the input's pixels, COCO ids, scores, and the ids that the model knows."""
    if len(outputs) == 4:
        corners, classes, scores, count = outputs
        listed = slice(int(count))
        return corners[listed][:, [1, 0, 3, 2]] * side, classes[listed].astype(int) + 1, scores[listed], COCO_IDS
    is_v8 = outputs[0].shape[0] < outputs[0].shape[1]
    rows = outputs[0].T if is_v8 else outputs[0]
    sureness = rows[:, 4:] / (100 if rows[:, 4:].max() > 1.5 else 1)
    sureness = sureness if is_v8 else sureness[:, 1:] * sureness[:, :1]
    corners = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    corners *= side if rows[:, :2].max() < 4 else 1
    kept = suppressed(corners, sureness.argmax(axis=1), sureness.max(axis=1))
    ids = np.array(COCO_IDS)[sureness.argmax(axis=1)]
    return corners[kept], ids[kept], sureness.max(axis=1)[kept], COCO_IDS[: sureness.shape[1]]


def coco_labels(photos: list[Path], folder: Path, has_crowds: bool) -> dict[str, Any]:
    images, boxes = [], []
    for number, photo in enumerate(photos):
        width, height = Image.open(photo).size
        images.append({"id": number, "file_name": photo.name, "width": width, "height": height})
        file = folder / f"{photo.stem}.txt"
        for line in file.read_text().splitlines() if file.exists() else []:
            label, x, y, across, down = map(float, line.split())
            place = [(x - across / 2) * width, (y - down / 2) * height, across * width, down * height]
            boxes.append({"image_id": number, "category_id": COCO_IDS[int(label)], "bbox": place})
    for number, box in enumerate(boxes, 1):
        box |= {"id": number, "area": 1, "iscrowd": int(has_crowds and number % CROWD_EVERY == 0)}
    return {"images": images, "annotations": boxes, "categories": [{"id": n, "name": f"id {n}"} for n in COCO_IDS]}


def coco_score(network: Network, photos: list[Path], labels: dict[str, Any], fit: str) -> float:
    """In the photos' own pixels, as applications score. What a crop cuts off is taken out of the labels."""
    found, right, known = [], [], COCO_IDS
    for number, photo in enumerate(photos):
        fed = fitted(photo, network.side, fit)
        corners, ids, scores, known = detections(network.run(fed.pixels), network.side)
        corners = (corners - np.tile(fed.shift, 2)) / np.tile(fed.zoom, 2)
        for box, label, score in zip(corners, ids, scores, strict=True):
            place = [*box[:2], *(box[2:] - box[:2])]
            found.append({"image_id": number, "category_id": int(label), "bbox": place, "score": float(score)})
        seen = -fed.shift / fed.zoom, (network.side - fed.shift) / fed.zoom
        for label in (box for box in labels["annotations"] if box["image_id"] == number):
            low, high = np.clip(label["bbox"][:2], *seen), np.clip(np.add(label["bbox"][:2], label["bbox"][2:]), *seen)
            right += [label | {"bbox": [*low, *(high - low)]}] if (high > low).all() else []
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = labels | {"annotations": right, "info": {}}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
        evaluation.params.catIds = known
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])


def write_voc_masks(photos: list[Path], source: Path, folder: Path) -> None:
    """With a palette, and with COCO's unlabelled pixels left unscored."""
    classes = np.zeros(256, np.uint8)
    classes[0] = UNSCORED
    classes[COCO_IDS_OF_VOC] = range(1, len(COCO_IDS_OF_VOC) + 1)
    for photo in photos:
        mask = Image.fromarray(classes[np.asarray(Image.open(source / f"{photo.stem}.png"))])
        mask.putpalette([value for index in range(256) for value in (index * 37 % 256, index, 255 - index)])
        mask.save(folder / f"{photo.stem}.png")


def mean_iou(network: Network, photos: list[Path], masks: Path, fit: str) -> float:
    count = len(COCO_IDS_OF_VOC) + 1
    confusion = np.zeros((count, count))
    for photo in photos:
        fed = fitted(photo, network.side, fit)
        right = np.asarray(Image.open(masks / f"{photo.stem}.png"))
        rows, columns = np.nonzero(right != UNSCORED)
        x, y = np.floor((np.stack([columns, rows], axis=1) + 0.5) * fed.zoom + fed.shift).astype(int).T
        seen = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < network.side)
        np.add.at(confusion, (right[rows, columns][seen], network.run(fed.pixels)[0][y[seen], x[seen]]), 1)
    either = confusion.sum(axis=0) + confusion.sum(axis=1) - confusion.diagonal()
    return float((confusion.diagonal()[either > 0] / either[either > 0]).mean())


def agrees(program: str, network: Network, photos: list[Path], truth: Path, fit: str, expected: float) -> bool:
    with tempfile.TemporaryDirectory() as name:
        for photo in photos:
            (Path(name) / photo.name).symlink_to(photo.resolve())
        options = ["--input", name, "--truth", str(truth), "--resize", fit, "--resample", "nearest", "--json"]
        command = [program, "compare", str(network.path), *options, "--layer-inputs", "1", *network.pixel_options()]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        sys.exit(run.stderr)
    score = json.loads(run.stdout)["task"]["score"]
    is_near = abs(score - expected) <= TOLERANCE
    title = f"{network.path.parent.name}/{network.path.name}, {truth.name}, {fit}"
    print(f"{title}: {score:.4f}, expected {expected:.4f}{'' if is_near else ' OFF'}", flush=True)
    return bool(is_near)


def check_detector(program: str, network: Network, photos: list[Path], folder: Path, scratch: Path) -> list[bool]:
    labels = coco_labels(photos, folder, has_crowds=True)
    known = detections(network.run(fitted(photos[0], network.side, "stretch").pixels), network.side)[3]
    labels["categories"] = [category for category in labels["categories"] if category["id"] in known]
    (scratch / "coco.json").write_text(json.dumps(labels))
    results = [
        agrees(program, network, photos, scratch / "coco.json", fit, coco_score(network, photos, labels, fit))
        for fit in ("stretch", "letterbox", "crop")
    ]
    expected = coco_score(network, photos, coco_labels(photos, folder, has_crowds=False), "stretch")
    return [*results, agrees(program, network, photos, folder, "stretch", expected)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--boxes", type=Path, nargs="+", default=[])
    parser.add_argument("--masks", type=Path, nargs="+", default=[])
    parser.add_argument("--count", type=int, default=48, help="photos for a detector; a segmenter takes an eighth")
    arguments = parser.parse_args()
    photos = sorted(arguments.photos.glob("*.jpg"))[: arguments.count]
    results = []
    with tempfile.TemporaryDirectory() as name:
        for model in arguments.boxes[1:]:
            results += check_detector(arguments.program, Network(model), photos, arguments.boxes[0], Path(name))
        few, masks = photos[: max(len(photos) // 8, 1)], Path(name) / "masks"
        masks.mkdir()
        for network in map(Network, arguments.masks[1:]):
            write_voc_masks(few, arguments.masks[0], masks)
            for fit in ("stretch", "letterbox", "crop"):
                results.append(agrees(arguments.program, network, few, masks, fit, mean_iou(network, few, masks, fit)))
    print(f"scores: {sum(results)} of {len(results)} agree")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
