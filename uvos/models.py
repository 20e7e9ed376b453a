"""The pretrained models that come from the Hugging Face hub, each pinned to one revision.

``python -m uvos.models`` fetches them all, for a machine that has no network.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from uvos.errors import UserError


@dataclass(frozen=True)
class HubModel:
    name: str
    revision: str

    def fetch(self) -> Path:
        """The model's folder. The hub is asked only for files that are not yet in its local cache."""
        from huggingface_hub import hf_hub_download

        try:
            files = [
                hf_hub_download(self.name, file, revision=self.revision)
                for file in ("config.json", "model.safetensors")
            ]
        except Exception as error:  # The hub's client lets errors of several HTTP libraries through.
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"cannot download {self.name} from the Hugging Face hub. To work offline, run `python -m "
                "uvos.models` on a machine with a network and copy its HF_HOME here, as docs/installing.md "
                f"says under Without a network. The cause: {cause}"
            ) from error
        return Path(files[0]).parent


DINOV2_SMALL = HubModel("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
SAM2_TINY = HubModel("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
RESNET_50 = HubModel("microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19")

if __name__ == "__main__":
    try:
        for model in (DINOV2_SMALL, SAM2_TINY, RESNET_50):
            print(model.fetch())
    except UserError as error:
        sys.exit(f"uvos: {error}")
