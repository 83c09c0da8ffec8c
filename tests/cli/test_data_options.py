import pandas as pd

import cmr

TYPED = 'worker,shown,said\nw1,"lamp,otter,pear",lmap pear\nw2,"drum,hammock",hamok drum\n'
COLUMNS = "--column subject=worker --column studied=shown --column responses=said"


def test_analyze_lists_every_near_miss(here, run):
    (here / "typed.csv").write_text(TYPED)
    printed = run(f"analyze typed.csv {COLUMNS} --max-typos 1 --measure spc")
    assert "subject w1, list 1: 'lmap' for 'lamp', matched" in printed
    assert "'hamok' for 'hammock', not matched: needs max_typos=2" in printed
    assert pd.read_csv("cmr-analysis/near_misses.csv")["matched"].tolist() == [True, False]
    assert "hamok" in (here / "cmr-analysis/report.html").read_text(encoding="utf-8")


def test_several_files_are_joined(here, run, experiment):
    cmr.io.save(experiment.replace(subject=experiment.subject + 10), "more.h5")
    run("simulate data.h5 more.h5 --out both.h5")
    assert len(set(cmr.load("both.h5").subject)) == 8


def test_a_table_simulated_with_similarities_is_not_fitted_without_them(run, refusal, experiment):
    run("simulate data.h5")
    assert "--similarity none" in refusal("fit simulated.csv")
    again = cmr.load("simulated.csv", similarity=experiment.similarity)
    assert cmr.fitting.make_loss(cmr.CMR(), again).model.parameters["semantic_scale"] > 0
    assert again.fields.keys() == cmr.load("simulated.csv", similarity="none").fields.keys()


def test_a_recall_period_in_seconds_is_refused(refusal):
    assert "for 90 seconds, give 90000" in refusal("simulate data.h5 --recall-period 90")


def test_commands_and_their_reports_say_what_was_read(here, run):
    (here / "typed.csv").write_text(TYPED + "w2,a b c,c b\nw2,,\n")
    jobs = {"analyze": "--measure spc", "fit": "--model luce --free learning_rate --all-lists"}
    jobs["sweep"] = "--model luce --over learning_rate=0.2,0.4 --measure spc --jobs 1"
    for command, options in jobs.items():
        printed = run(f"{command} typed.csv {COLUMNS} {options} --out {command}")
        page = (here / command / "report.html").read_text(encoding="utf-8")
        for text in [page] if command == "sweep" else [page, printed]:
            assert "subject = worker" in text and "1 row: without words" in text
