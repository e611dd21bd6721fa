from onlinetrace.online.feature import Feature
from tests.online.colours.leaf import TIME


class Colours(Feature):
    time = 0

    def on_window(self):
        result = self.run.tree.ask(TIME, None)
        self.time += (result.value or 0) + (result.late or 0)

    def report(self, into):
        into.report.analyses["marked_time"] = self.time / 1e9


FEATURE = Colours
