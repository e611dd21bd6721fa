"""The warnings of `compare`, `scaling` and `variability`. They belong to no one run, so all are templates."""

WHY_NO_MODEL = {
    "few_runs": "It needs {needed:.0f} runs with a context, of programs that each ran at least "
    "{repeats:.0f} times, and has {runs:.0f}.",
    "unexplained": "The context does not explain the times: the cross-validated R² is {r2:.2f}.",
    "disagree": "The two models disagree: R² is {r2:.2f} for the SVR and {forest_r2:.2f} for the forest, "
    "and they agree on {agreement:.0%} of the runs.",
}
WORDS = {
    "unfinished": "{run} is left out: it did not run to its end.",
    "repeated": "{run} is left out: it is the same as {first}.",
    "programs_differ/calls": "These are different programs: most calls of one have no match in the other.",
    "programs_differ/files": "These are different programs: they have other files and other calls.",
    "programs_differ/names": "These are different programs: {names}.",
    "work_differs": "B made {ratio:.2f} times as many calls as A, so they may not have done the same work.",
    "no_interval": "The runs are too short to show their noise. Run longer, or give folders of repeats.",
    **{f"no_model/{case}": f"The history gives no model. {why}" for case, why in WHY_NO_MODEL.items()},
    "no_fit": "A fit needs {sizes:.0f} different numbers of ranks.",
    "kind_in_doubt": "Taken as {kind} scaling, since each rank's computing time goes as ranks^{power:.2f}. "
    "A fixed problem that scales badly looks like a growing one: say --strong or --weak.",
    "poor_fit": "The runs are typically {misfit:.0%} off the fitted law, so nothing is extrapolated from it.",
    "superlinear": "The time falls faster than the ranks grow, which will not last.",
    "single_run": "{run} is the only run of {command} on {size:several rank}, so it has no spread.",
}
