import csv

from idsieve.biometrics.answers import Decision
from idsieve.cli.batches import search_counts, search_table
from idsieve.cli.terminal import print_csv
from idsieve.workers.results import Candidate, Found, Probe, Refused, Searched


def found(decision, **details):
    best = Candidate(1, "007", 61.26, {}, decision != Decision.NO_MATCH, {"name": "=1+1"})
    return Probe(Found("j", "p", decision, [best], 1, 1, 0, "why", 50, False, [], **details))


def test_only_a_match_names_its_subject_and_fields_stay_text(capsys):
    result = Searched([found(Decision.NO_MATCH), found(Decision.REVIEW, case=4)])
    result.probes += [found(Decision.MATCH), Probe(refused=Refused("j", "q", "blank"))]
    print_csv(*search_table(result))
    columns = "decision", "subject", "subject.name", "to_check", "case"
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert [[row[column] for column in columns] for row in rows] == [
        ["no_match", "", "", "", ""],
        ["review", "", "", "007", "4"],
        ["match", "007", "'=1+1", "", ""],
        ["refused", "", "", "", ""],
    ]
    assert search_counts(result) == "Searched 4 probes: 1 match, 1 review, 1 no_match, 1 refused."
