"""What to type next, by an error's code. The error itself says what is wrong, to everyone alike."""

from typing import Any

REMEDIES = {
    "already_up": "stop the other `idsieve up` first",
    "copied_store": "stop its workers first, or unset IDSIEVE_CLUSTER_KEY to use this copy alone",
    "crashed": "then run `idsieve job retry ID`",
    "not_home_node": "to extract for the cluster, run `idsieve worker --role extract`;"
    " on the home node check --store, and start a new one with `idsieve up`",
    "overrun": "if it needs longer, raise IDSIEVE_TASK_SECONDS and run `idsieve job retry ID`",
    "wrong_store": "to use the cluster, point --store or IDSIEVE_STORE at a folder with no store;"
    " to use this store, unset IDSIEVE_CLUSTER_KEY or give it a key of its own",
    "in_use": "stop `idsieve up`, its workers and other commands first",
    "not_written": "run `idsieve check`",
    "bad_dpi": "correct --dpi or the dpi column",
    "no_dpi": "state it with --dpi or a dpi column",
    "cannot_listen": "choose another --port",
    "needs_tls": "give --tls-cert and --tls-key, or name the proxy that adds TLS with --proxy",
    "claimed": "wait, or end the claim with `idsieve case claim N --release`",
    "contradiction": "see `idsieve subject show` and `idsieve case reopen`",
    "fields_left_out": "if they are right, use `idsieve subject set`",
    "no_case": "see `idsieve case list`",
    "no_field": "store one with `idsieve enroll --fields` or `idsieve subject set`",
    "job_waits": "wait for it with `idsieve job wait ID`",
    "no_sample": "see `idsieve subject show`",
    "no_store": "check --store, or enroll first",
    "no_subject": "see `idsieve subject list`",
    "no_worker": "start `idsieve up` first",
    "outdated": "run `idsieve reextract`",
    "unchecked": "run `idsieve reextract` if `idsieve status` says so, or leave --duplicates out",
    "no_filter_bank": "run `idsieve train`",
    "missing_model": "`idsieve models --into DIR` fills such a folder on a machine that is online",
    "no_dlib": "or, if it keeps images, move it with `idsieve reextract --matcher sface`",
    "no_images": "to change anyway, run `idsieve gallery set --matcher` and enroll the files again",
    "several_faces": "give the number with --pick or a pick column",
    "no_codes": "run `idsieve index build --codes both`",
    "no_index": "run `idsieve index build`",
    "no_matcher": "choose one with `idsieve gallery set --matcher`",
    "no_modality": "pass --modality",
    "not_a_manifest": "give one sample with --face, --finger or --palm",
    "other_modality": "leave --modality out to take it",
}
# By a review's code: the command for its next step.
COMMANDS = {
    "damaged_template": "See `idsieve check`.",
    "held_sample": "See `idsieve subject list --held`.",
    "outdated_templates": "Run `idsieve reextract`.",
    "resolution": "State it with --dpi.",
    "shortlist_only": "Leave out --shortlist and --index-threshold.",
}


def next_step(step: str | None, code: str | None) -> list[str]:
    """A review's next step as a line, if there is one."""
    return [f"  Next: {step} {COMMANDS.get(code or '', '')}".rstrip()] if step else []


def worded(message: str, code: str) -> str:
    return f"{message}; {REMEDIES[code]}" if code in REMEDIES else message


def with_remedies(value: Any) -> Any:
    """JSON in which everything that has a code has its remedy beside it."""
    if isinstance(value, list | tuple):
        return list(map(with_remedies, value))
    if not isinstance(value, dict):
        return value
    remedy = {"remedy": REMEDIES[value["code"]]} if _has_remedy(value) else {}
    return {key: with_remedies(item) for key, item in value.items()} | remedy


def _has_remedy(value: dict[str, Any]) -> bool:
    return "error" in value and isinstance(value.get("code"), str) and value["code"] in REMEDIES
