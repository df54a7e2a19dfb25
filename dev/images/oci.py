"""Images in OCI form, kept in one store of blobs in the tool cache."""

import hashlib
import io
import json
import platform
import tarfile
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dev import tools
from dev.shell import locked, run

STORE = tools.CACHE / "images"
_MEDIA_TYPE = "application/vnd.oci.image"


@dataclass(frozen=True)
class Image:
    manifest_digest: str

    @property
    def id(self) -> str:
        return self._digests()[0]

    def write_archive(
        self, path: Path, names: Sequence[str], *, omit: Collection[str] = ()
    ) -> None:
        """Write an OCI archive, less the layers in `omit`, which the receiver already has."""
        manifest = _descriptor("manifest.v1+json", self.manifest_digest)
        entries = [{**manifest, "annotations": {"io.containerd.image.name": n}} for n in names]
        documents = {
            "oci-layout": {"imageLayoutVersion": "1.0.0"},
            "index.json": {"schemaVersion": 2, "manifests": entries},
        }
        config, *layers = self._digests()
        wanted = [self.manifest_digest, config, *(layer for layer in layers if layer not in omit)]
        with tarfile.TarFile(path, "w", copybufsize=1 << 20) as archive:
            for name, document in documents.items():
                content = json.dumps(document).encode()
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            for digest in wanted:
                archive.add(_blob(digest), str(_blob(digest).relative_to(STORE)))

    def extract(self, root: Path) -> None:
        for layer in self._digests()[1:]:
            run("tar", "--extract", f"--file={_blob(layer)}", f"--directory={root}")

    def _digests(self) -> list[str]:
        manifest = json.loads(_blob(self.manifest_digest).read_text())
        return [entry["digest"] for entry in (manifest["config"], *manifest["layers"])]


def cached(key: str, make: Callable[[], Image]) -> Image:
    """The image made earlier under `key`, which must cover all that goes into it."""
    record = STORE / "made" / hashlib.sha256(key.encode()).hexdigest()
    with locked(record.with_suffix(".lock")):
        if not record.exists():
            draft = record.with_suffix(".draft")
            draft.write_text(make().manifest_digest)
            draft.replace(record)
        return Image(record.read_text())


def from_directory(root: Path, config: Mapping[str, object]) -> Image:
    """An image of one layer. `config` has the OCI keys: Cmd, Env, User and so on."""
    layer = _store(
        lambda path: run(
            *("tar", "--create", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"),
            *(f"--file={path}", f"--directory={root}", "."),
        )
    )
    settings = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [layer]},
        "history": [{"created": "1970-01-01T00:00:00Z", "created_by": "dev.images"}],
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{_MEDIA_TYPE}.manifest.v1+json",
        "config": _descriptor("config.v1+json", _store_json(settings)),
        "layers": [_descriptor("layer.v1.tar", layer)],
    }
    return Image(_store_json(manifest))


def _blob(digest: str) -> Path:
    return STORE / "blobs" / digest.replace(":", "/")


def _descriptor(kind: str, digest: str) -> dict[str, Any]:
    size = _blob(digest).stat().st_size
    return {"mediaType": f"{_MEDIA_TYPE}.{kind}", "digest": digest, "size": size}


def _store_json(document: Mapping[str, object]) -> str:
    return _store(lambda path: path.write_text(json.dumps(document)))


def _store(write: Callable[[Path], object]) -> str:
    (STORE / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STORE) as scratch:
        draft = Path(scratch, "blob")
        write(draft)
        with draft.open("rb") as file:
            digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        draft.replace(_blob(digest))
    return digest
