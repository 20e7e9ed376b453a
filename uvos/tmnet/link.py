"""tmnet's ``link`` stage: the tracker, with a confidence that follows the network's own logits."""

import numpy as np
from scipy.special import expit, logit

from uvos.stage import Job
from uvos.tracking.calibration import Evidence
from uvos.tracking.link import kinds_of, link, write_links
from uvos.tracking.settings import ObjectSettings

_EVEN_ODDS = 0.85
"""The probability of foreground at which a track is as likely as not. False movers seldom reach it."""


def _confidence(evidence: np.ndarray) -> np.ndarray:
    return expit(evidence[:, Evidence._fields.index("strength")] - logit(_EVEN_ODDS))


def run(job: Job, settings: ObjectSettings) -> None:
    objects = link(job, job.inputs["multicut"], _confidence, settings)
    write_links(job, objects, kinds_of(job, objects), {})
