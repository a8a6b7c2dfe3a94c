"""Finding a program, for templates and users' modules."""


def which(program: str) -> str | None:
    import shutil

    return shutil.which(program) or shutil.which(program, path="/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/bin")
