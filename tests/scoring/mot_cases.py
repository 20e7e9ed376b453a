"""Seeded and drawn sequences of masks and true boxes, and MOTChallenge's layout for them."""

import numpy as np

from tests.scoring.layouts import save

SIZE = (120, 160)


def paint(*boxes):
    """A mask from (id, left, top, width, height), with pixels from 1. Later boxes hide earlier ones."""
    ids = np.zeros(SIZE, np.uint8)
    for label, left, top, width, height in boxes:
        ids[max(0, top - 1) : max(0, top - 1 + height), max(0, left - 1) : max(0, left - 1 + width)] = label
    return ids


def crowd(seed, classes, length=40, people=12):
    """True rows and masks of people who cross, with misses, gaps, new ids, false boxes and empty frames."""
    random = np.random.RandomState(seed)  # Unlike default_rng's, its stream is frozen.
    start, speed = random.uniform((0, 0), (130, 85), (people, 2)), random.uniform(-1.5, 1.5, (people, 2))
    extent, first = random.uniform((10, 18), (24, 36), (people, 2)), random.randint(-20, 20, people)
    kinds = [*random.permutation([2, 3, 6, 7, 8, 12]), *[1] * (people - 6)]
    ids, rows, masks = list(range(1, people + 1)), [], []
    for frame in range(1, length + 1):
        found = [(250, *random.randint(1, 100, 2), 12, 20)] * (random.rand() < 0.3)
        for person in np.flatnonzero((first < frame) & (frame < first + 35)):
            box = np.round([*start[person] + frame * speed[person], *extent[person]], 2)
            flag = int(random.rand() > 0.05 and (not classes or kinds[person] in (1, 3)))
            rest = (kinds[person], 0.8) if classes else (round(random.uniform(1, 14), 3), 5.5, 0)
            rows.append((frame, 3 * person + 1, *box.tolist(), flag, *rest))
            if random.rand() < 0.05:
                ids[person] = random.randint(1, 30)
            if random.rand() > 0.1:
                found.append((ids[person], *np.rint(box + random.normal(0, 1.5, 4)).astype(int)))
        masks.append(paint(*found * (random.rand() > 0.08)))
    return sorted(rows, key=lambda row: row[1]), masks


def _drawn(true, found):
    """From each frame's (id, left) or (id, left, width) of boxes that are 20 high, and else as wide."""

    def box(label, left, width=20):
        return label, left, 11, width, 20

    rows = [(t, *box(*each), 1, -1, -1, -1) for t, frame in enumerate(true, 1) for each in frame]
    return rows, [paint(*(box(*each) for each in frame)) for frame in found]


_TWO = [(1, 11), (2, 61)]
DRAWN = {
    "perfect": _drawn([_TWO] * 4, [[(7, 11), (3, 61)]] * 4),
    "swap": _drawn([_TWO] * 6, [_TWO] * 4 + [[(2, 11), (1, 61)]] * 2),
    "merge": _drawn([[(1, 11), (2, 31)]] * 4, [[(1, 11), (2, 31)]] * 2 + [[(1, 11, 40)]] * 2),
    "new-id-after-a-gap": _drawn([[(1, 11)]] * 5, [[(1, 11)], [(1, 11)], [], [(2, 11)], [(2, 11)]]),
    "half-and-just-under": _drawn([_TWO] * 2, [[(1, 11, 10), (2, 61, 9)]] * 2),
    "kept-across-an-empty-frame": _drawn([[(1, 11)]] * 3, [[(2, 11)], [], [(1, 11, 10), (2, 21, 10)]]),
    "dropped-after-a-miss": _drawn([[(1, 11)]] * 3, [[(2, 11)], [(2, 91)], [(1, 11, 10), (2, 21, 10)]]),
    "mostly-false": _drawn([[(1, 11)], [], []], [_TWO] * 3),
    "nothing-found": _drawn([_TWO] * 2, [[]] * 2),
    "nothing-there": _drawn([[]] * 2, [_TWO] * 2),
}
BENCHMARKS = {
    "MOT15": DRAWN | {f"crowd-{seed}": crowd(seed, classes=False) for seed in range(4)},
    **{
        f"MOT{year}": {f"MOT{year}-0{seed}": crowd(seed, classes=True) for seed in (4, 5, 6)}
        for year in (17, 20)
    },
}


def write_boxes(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return file


def write_sequence(folder, rows, length, size=SIZE):
    write_boxes(folder / "gt/gt.txt", rows)
    info = f"[Sequence]\nname={folder.name}\nseqLength={length}\nimWidth={size[1]}\nimHeight={size[0]}\n"
    (folder / "seqinfo.ini").write_text(info)
    return folder


def write_cases(folder, cases):
    """Returns the folders of masks and of truth."""
    for name, (rows, masks) in cases.items():
        write_sequence(folder / "train" / name, rows, len(masks))
        save(folder / "masks" / name, masks, [f"{frame:06}" for frame in range(1, len(masks) + 1)])
    return folder / "masks", folder / "train"
