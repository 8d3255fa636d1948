"""The block for Moodle, as the ZIP that Moodle's plugin installer takes."""

import io
import zipfile
from pathlib import Path

from fastapi import Response

from nextlesson.service.console.session import section

router = section(prefix="/connections")
NAME = "block_nextlesson"


@router.get(f"/{NAME}.zip")
def download() -> Response:
    folder, content = _folder(), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in [folder, *sorted(folder.rglob("*"))]:
            archive.write(path, "nextlesson" / path.relative_to(folder))  # the folder's name under Moodle's blocks/
    headers = {"Content-Disposition": f'attachment; filename="{NAME}.zip"'}
    return Response(content.getvalue(), headers=headers, media_type="application/zip")


def _folder() -> Path:
    """The wheel has the block beside this file, and a clone has it in integrations/."""
    packaged = Path(__file__).with_name(NAME)
    return packaged if packaged.is_dir() else Path(__file__).parents[4] / "integrations" / "moodle" / NAME
