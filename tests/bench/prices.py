"""What requests cost, in units of one class B request."""

from typing import Mapping

CLASS_A_PRICE = 12.5
CLASS_A = {
    "list", "upload", "resumable_start", "compose", "rewrite", "move", "patch", "bidi_write",
    "folder_list", "folder_create", "folder_rename",
}
# An upload is charged once, as it starts, and a batch as the calls in it.
FREE = {"delete", "folder_delete", "resumable_chunk", "batch"}


def cost(requests: Mapping[str, int]) -> float:
    """`requests` has a count for each of the emulator's ops."""
    charged = {op: count for op, count in requests.items() if op not in FREE}
    return sum(count * (CLASS_A_PRICE if op in CLASS_A else 1.0) for op, count in charged.items())
