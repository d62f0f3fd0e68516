"""A schedule in which a cell takes one question at a time, and is dropped at its first wrong answer."""


class SuddenDeath:
    def __init__(self, plan, case_ids, lanes, finished):
        self.waiting = {cell.key: sorted(case_ids) for cell in plan.cells()}
        self.busy = set()

    def take(self, lane):
        for cell in lane.cells:
            if self.waiting[cell] and cell not in self.busy:
                self.busy.add(cell)
                return (*cell, self.waiting[cell].pop(0), 1)
        return None

    def record(self, trial):
        self.busy.remove(cell := trial.key[:2])
        if not trial.scores["answer"].value:
            self.waiting[cell].clear()

    def abandon(self, key):
        self.waiting[key[:2]].clear()

    def left(self, lane):
        return sum(len(self.waiting[cell]) for cell in lane.cells)
