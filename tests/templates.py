"""A file tree and a context to render in, without daemons."""

import textwrap

from trona.common.rendering.renderer import Renderer
from trona.common.trees.tree import LocalTree, Trees
from trona.common.trees.walking import walk
from trona.minion.config import MinionConfig
from trona.minion.context import MinionContext

GRAINS = {"id": "web1", "os": "Debian", "os_family": "Debian", "osmajorrelease": 12, "roles": ["cache", "web"]}


class _Trees(Trees):
    def __init__(self, root):
        self._root = root

    def get(self, saltenv):
        return LocalTree(saltenv, walk([str(self._root / saltenv)]))


class _Context(MinionContext):
    def __init__(self, site):
        config = MinionConfig(root_dir=str(site.root), config_dir=str(site.root))
        super().__init__(config, None, lambda: site.grains)
        self.options.update(site.options)
        self._site = site

    @property
    def pillar(self):
        self._site.pillar_reads += 1
        return self._site.pillar

    @property
    def files(self):
        return _Trees(self._site.root)


class Site:
    def __init__(self, root):
        self.root = root
        self.grains = dict(GRAINS)
        self.pillar = {}
        self.pillar_reads = 0
        self.options = {}

    def write(self, files, saltenv="base"):
        for name, content in files.items():
            path = self.root / saltenv / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_encoded(content))

    def new_job(self):
        self.context = _Context(self)
        return Renderer(self.context, self.context.files.get("base"))

    def data(self, source, name="app/init.sls", sls="app", places=None, **variables):
        self.write({name: source})
        return self.new_job().data(name, _encoded(source), variables, sls=sls, places=places)

    def text(self, source, engine="jinja", **variables):
        return self.new_job().text("app/files/conf", _encoded(source), variables, engine=engine)


def _encoded(content):
    return content if isinstance(content, bytes) else textwrap.dedent(content).removeprefix("\n").encode()
