"""Footage that two data sets share, for training on one and testing on the other."""

import numpy as np

from .groups import LARGEST_SCENE
from .imageset import ImageSet
from .likeness import COPY, TINY, components, describe, same_scene, standing_out


def copies_between(a: ImageSet, a_frames: np.ndarray, b: ImageSet) -> np.ndarray:
    """A mask of b's frames whose group holds a copy, a near-copy or a scene of one of `a_frames`."""
    if a.thumbnails is None or b.thumbnails is None:
        raise ValueError("copies are found by the thumbnails that open_dataset makes")
    digests = {a.digests[file] for file in np.unique(a.files[a_frames])}
    shared = np.array([digest in digests for digest in b.digests])[b.files]

    vectors = np.concatenate([describe(a.thumbnails.open()[a_frames]), describe(b.thumbnails.open())])
    in_b = np.arange(len(vectors)) >= len(vectors) - len(b.labels)
    sets = [components(standing_out(vectors, in_b, COPY).pairs, len(vectors))]
    if min(a.findings["largest_side"], b.findings["largest_side"]) > TINY:
        scenes = components(same_scene(vectors, np.zeros(len(vectors), dtype=bool)), len(vectors))
        # A scene that takes in so much is one camera or one kind of object, and says nothing of copying.
        crowded = np.bincount(scenes)[scenes] > LARGEST_SCENE * len(scenes)
        sets.append(np.where(crowded, len(scenes) + in_b, scenes))
    for members in sets:
        shared |= np.isin(members[in_b], members[~in_b])
    return np.isin(b.groups, b.groups[shared])
