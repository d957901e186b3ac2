"""`hepeff mem train` and `hepeff mem score`."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from hepeff import mem
from hepeff.commands.description import OptionError
from hepeff.commands.mem.result_options import Score, Train
from hepeff.commands.mem.samples import OpenSamples
from hepeff.commands.results import REPORT, SUMMARY, Results, aligned, conclude, write_summary
from hepeff.commands.shared import FriendTree
from hepeff.errors import InputError
from hepeff.expressions import parse
from hepeff.jobs import JobOptions, JobResult, run_job
from hepeff.mem.analysis.classifier import judge
from hepeff.mem.analysis.samples import Varied
from hepeff.mem.analysis.stored import (
    EventIds,
    StoredBranches,
    check_weighed_as,
    choose_hypotheses,
    common_record,
    variations_of,
)
from hepeff.mem.weights import Columns
from hepeff.ntuple import Chunk, Provenance, Source
from hepeff.plot.classifier import auc_table, classifier_section

TREE, MODEL = "classifier", "classifier.json"
_CHUNK_SIZE = 50_000
_log = logging.getLogger(__name__)


def train(options: Train) -> mem.Classifier:
    if not options.trees and (options.feature or options.event_id):
        msg = "--feature and --event-id are for the trees: drop them, or --no-trees"
        raise OptionError(msg)
    opened = OpenSamples(options)
    provenance = Provenance("mem train", options.config(), opened.sources)
    results = Results(options, [MODEL, SUMMARY], provenance)
    run, prefix = opened.record["config"], opened.record.get("prefix", "")
    hypotheses = options.hypotheses or [prefix + name for name in run.get("hypotheses", ())]
    for source in opened.sources.values():
        hypotheses = choose_hypotheses(source, hypotheses, max(len(hypotheses), 2))

    def samples(names: Mapping[str, str]) -> dict[str, mem.Sample]:
        found = {}
        for name in names:
            source, branches = opened.sources[name], opened.branches(name)
            ids = EventIds.of(source, options.event_id)(source.chunk()) if options.trees else None
            weights = opened.weights(name, 1.0 if len(names) > 1 else None)
            found[name] = mem.Sample(branches, weights, event_ids=ids)
        return found

    signal, background = samples(options.signal), samples(options.background)
    classifier = mem.train_classifier(
        signal,
        background,
        hypotheses,
        features=options.feature,
        factors=options.factor,
        cut=options.cut,
        trees=options.trees,
        prefix=prefix,
        seed=options.seed,
    )
    classifier = dataclasses.replace(classifier, provenance=provenance.record() | {"run": run})
    found = judge(classifier, signal, background, options.cut)
    section = classifier_section(classifier, found, run)
    areas = {
        key: {name: {"auc": x.roc.auc, "auc_error": x.roc.auc_error} for name, x in each.items()}
        for key, each in found.items()
    }
    with results.writing("Matrix-element classifier", [section]) as place:
        classifier.save(place / MODEL)
        figures = {"factors": classifier.factors, "importances": classifier.importances}
        write_summary(place, figures | {"against": areas}, provenance)
    _scored_variations(classifier, opened.sources[opened.simulated[0]], variations_of(run))
    verdict: Any = section.blocks[0]
    table = aligned(auc_table(found))
    conclude(verdict.headline, verdict.detail, "", table, f"Report: {options.output / REPORT}")
    return classifier


@dataclasses.dataclass(frozen=True)
class _Task:
    """`scored` are those of the `variations` that have all inputs of the trees."""

    classifier: mem.Classifier
    event_ids: EventIds | None
    variations: Sequence[str]
    scored: Sequence[str]

    def __call__(self, chunk: Chunk) -> Columns:
        branches, columns = StoredBranches(chunk), {}
        for name in "", *self.variations:
            start = f"{name}_" * bool(name)
            columns[f"{start}discriminant"] = self.classifier.discriminant(branches, name)
            if self.event_ids and name in ("", *self.scored):
                columns[f"{start}score"] = self.classifier.score(
                    branches, self.event_ids(chunk), name
                )
        return columns


def score(options: Score) -> JobResult | None:
    """Write the tree `classifier`, row for row with the input; no result after a dry run."""
    classifier, source = mem.load_classifier(options.model), options.open()
    choose_hypotheses(source, classifier.hypotheses, len(classifier.hypotheses))
    run = common_record([source], ["events"], ignoring=["cut"])["config"]
    check_weighed_as(classifier.provenance.get("run", {}), run, f"{source} and {options.model}")
    variations, ids = variations_of(run), None
    if classifier.folds:
        ids = EventIds.of(source, classifier.provenance.get("config", {}).get("event_id"))
    result = run_job(
        _Task(classifier, ids, variations, _scored_variations(classifier, source, variations)),
        source,
        JobOptions(**options.given(FriendTree)),
        tree=TREE,
        provenance=Provenance("mem score", files=[options.model]),
        chunk_size=_CHUNK_SIZE,
        expressions=[*classifier.branches, *classifier.expressions],
    )
    if result:
        conclude(f"Wrote {result.entries:,} rows to {options.output}:{TREE}")
    return result


def _scored_variations(
    classifier: mem.Classifier, source: Source, variations: Sequence[str]
) -> list[str]:
    """Those under which the trees have their inputs. The user is told of the others."""
    named = [
        name for text in classifier.expressions for name in parse(text).names if name in source
    ]
    branches, found, unvaried = StoredBranches(source.chunk(0, 1)), [], set[str]()
    for name in classifier.branches:
        Varied(branches, sample=str(source)).stored_name(name)
    for variation in variations:
        view = Varied(branches, variation)
        try:
            for name in (*classifier.branches, *named):
                view.stored_name(name)
        except InputError:
            continue
        found.append(variation)
        unvaried |= view.unvaried
    if lacking := [name for name in variations if name not in found]:
        _log.warning(
            "There is no score under %s, only the discriminant: the trees take the best fits, so "
            "run `mem run` with --detailed-variations, or with --no-fit",
            ", ".join(lacking),
        )
    if unvaried:
        _log.warning(
            "The trees' inputs %s stay nominal under the variations, for lack of a branch like %s",
            ", ".join(sorted(unvaried)),
            f"{found[0]}_{min(unvaried)}",
        )
    return found
