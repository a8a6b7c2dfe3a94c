"""Following state runs, for `disable_during_state_run`.

An inotify event has no time, but one queue keeps its order. So the runs' marks are watched in the beacon's own queue,
and an event is a run's exactly if it lies between that run's beginning and its end, however late it is read.
"""

from pathlib import Path

from inotify_simple import Event, INotify, flags

from ..runs.run_marks import live_marks, marks_folder


class StateRuns:
    def __init__(self, queue: INotify, state_path: Path) -> None:
        self._folder = marks_folder(state_path)
        self.watch = queue.add_watch(self._folder, flags.CREATE | flags.DELETE | flags.CLOSE_WRITE | flags.MASK_ADD)
        self.going = live_marks(self._folder)

    def note(self, event: Event) -> None:
        if event.mask & flags.Q_OVERFLOW:
            self.going = live_marks(self._folder)
        elif event.wd == self.watch and event.mask & flags.CREATE:
            self.going.add(event.name)
        elif event.wd == self.watch and event.mask & (flags.DELETE | flags.CLOSE_WRITE):
            self.going.discard(event.name)
