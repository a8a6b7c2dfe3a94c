"""Look into tar and zip archives, and extract them."""

from ...common.functions.context import Context
from ..host.files.archives import Archive, Format
from ..host.files.sources import Source
from ..states import archive as states


def list_(
    context: Context, name: str, archive_format: Format | None = None, source_hash: str | None = None
) -> list[str]:
    """The members of an archive at a path, or a salt:// or http(s) URL. A folder's name ends in a slash."""
    data = Source(name, source_hash).content(context).get()
    return sorted(member.listed for member in Archive(name, data, archive_format).members)


def unzip(
    context: Context, zip_file: str, dest: str, password: str | None = None, extract_perms: bool = True
) -> list[str]:
    """Extract a zip file into a folder, over what is there, and give its members."""
    plan = states.extracted(
        context,
        dest,
        zip_file,
        password=password,
        extract_perms=extract_perms,
        archive_format="zip",
        overwrite=True,
        enforce_toplevel=False,
    )
    return list(plan.carry_out()["extracted_files"])
