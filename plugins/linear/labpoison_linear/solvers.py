"""Solve a `Program` with HiGHS or MOSEK."""

from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np

from labpoison_core import LabpoisonError
from labpoison_core.arrays import Floats
from labpoison_linear.programs import FlipConstraints, Program, score_program


@dataclass(frozen=True)
class Solution:
    """The best point found, if any, and a lower bound on the optimum (inf if infeasible)."""

    point: Floats | None
    bound: float


def solve_highs(program: Program, seconds: float) -> Solution:
    """Call HiGHS itself, since SciPy's ``milp`` takes no starting point."""
    highs: Any = highspy.Highs()
    matrix, size = program.matrix, len(program.costs)
    for name, value in {"output_flag": False, "time_limit": seconds, "mip_rel_gap": 0.0}.items():
        highs.setOptionValue(name, value)
    columns, entries = np.arange(size), (matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
    highs.addVars(size, np.zeros(size), program.limits)
    highs.addRows(matrix.shape[0], program.low, program.high, *entries)
    highs.changeColsCost(size, columns, program.costs)
    highs.changeColsIntegrality(size, columns, np.full(size, program.integral, np.uint8))
    highs.changeObjectiveOffset(program.offset)
    if program.start is not None:
        highs.setSolution(size, columns, program.start)
    highs.run()
    status, info, found = highs.getModelStatus(), highs.getInfo(), highs.getSolution()
    if status == highspy.HighsModelStatus.kInfeasible:
        return Solution(None, np.inf)
    if status == highspy.HighsModelStatus.kOptimal:
        return Solution(np.array(found.col_value), info.objective_function_value)
    if status != highspy.HighsModelStatus.kTimeLimit:
        raise LabpoisonError(f"HiGHS failed: {highs.modelStatusToString(status)}")
    if not program.integral:
        return Solution(None, -np.inf)
    is_feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
    return Solution(np.array(found.col_value) if is_feasible else None, info.mip_dual_bound)


def mosek_task(program: Program) -> Any:
    """Build the program as a ``mosek.Task``, which needs no licence."""
    mosek = _mosek()
    task, entries = mosek.Task(), program.matrix.tocoo()
    rows, columns = program.matrix.shape
    task.appendvars(columns)
    task.appendcons(rows)
    task.putobjsense(mosek.objsense.minimize)
    task.putcfix(program.offset)
    task.putcslice(0, columns, program.costs)
    task.putaijlist(entries.row.astype(np.int32), entries.col.astype(np.int32), entries.data)
    task.putvarboundslice(0, columns, [mosek.boundkey.ra] * columns, [0] * columns, program.limits)
    kinds = [mosek.boundkey.lo if np.isinf(high) else mosek.boundkey.ra for high in program.high]
    task.putconboundslice(0, rows, kinds, program.low, program.high)
    if program.integral:
        task.putvartypelist(list(range(columns)), [mosek.variabletype.type_int] * columns)
    if program.start is not None:
        task.putxx(mosek.soltype.itg, program.start)
    return task


def solve_mosek(program: Program, seconds: float) -> Solution:
    mosek = _mosek()
    with mosek_task(program) as task:
        task.putdouparam(mosek.dparam.optimizer_max_time, seconds)
        task.putdouparam(mosek.dparam.mio_tol_rel_gap, 0.0)
        task.putintparam(mosek.iparam.num_threads, 1)
        try:
            task.optimize()
        except mosek.Error as error:
            if "licen" not in str(error.errno):
                raise
            raise LabpoisonError(
                "MOSEK found no valid licence: put one at ~/mosek/mosek.lic, or use solver=highs."
            ) from None
        # The basic solution is a vertex; the interior-point one need not be.
        kind = mosek.soltype.itg if program.integral else mosek.soltype.bas
        status = task.getsolsta(kind) if task.solutiondef(kind) else None
        if status in (mosek.solsta.optimal, mosek.solsta.integer_optimal):
            return Solution(np.array(task.getxx(kind)), task.getprimalobj(kind))
        if not program.integral:
            return Solution(None, -np.inf)
        bounded = task.getintinf(mosek.iinfitem.mio_obj_bound_defined)
        return Solution(
            np.array(task.getxx(kind)) if status == mosek.solsta.prim_feas else None,
            task.getdouinf(mosek.dinfitem.mio_obj_bound) if bounded else -np.inf,
        )


def check_mosek() -> None:
    """Solve a trivial program, so that a missing package or licence is reported early."""
    solve_mosek(
        score_program(np.eye(2), FlipConstraints(np.arange(2), ~np.eye(2, dtype=bool), 1)), 10
    )


def _mosek() -> Any:
    try:
        import mosek
    except ImportError:
        raise LabpoisonError(
            "solver=mosek needs 'pip install mosek'. Or use solver=highs."
        ) from None
    return mosek


SOLVERS = {"highs": solve_highs, "mosek": solve_mosek}
