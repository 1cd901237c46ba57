"""The routed attention against a slow, token-by-token reading of equations 8 to 13."""

from itertools import product

import pytest
import torch

from unest.networks.scopes import BRANCHES, routes
from unest.networks.structural import StructuralBlock

WIDTH, HEADS, ROWS, COLUMNS = 12, 3, 4, 5
PLACES = list(product(range(ROWS), range(COLUMNS)))


def block_for(scope):
    torch.manual_seed(0)
    return StructuralBlock(WIDTH, HEADS, 16, BRANCHES[scope])


def foregrounds():
    """Mixed slices, one with no foreground and one with no background."""
    foreground = torch.rand(4, ROWS, COLUMNS, generator=torch.Generator().manual_seed(1)) > 0.5
    foreground[1], foreground[2] = False, True
    return foreground


def fast(block, tokens, foreground, scope, window=2):
    return block(tokens.flatten(1, 2), routes(scope, foreground, window)).view(tokens.shape)


def branch_and_scope(scope, foreground, query, window):
    same_kind = [place for place in PLACES if foreground[place] == foreground[query]]  # equation 8
    nearby = [(i, j) for i, j in PLACES if max(abs(i - query[0]), abs(j - query[1])) <= window / 2]  # 11
    if scope in ("global", "local"):
        return 0, PLACES if scope == "global" else nearby
    if foreground[query]:
        return 0, same_kind
    return 1, nearby if scope == "dual" else same_kind


def slow(block, tokens, foreground, scope, window):
    result, size = torch.empty_like(tokens), WIDTH // HEADS
    for image, query in product(range(len(tokens)), PLACES):
        token = tokens[image][query]
        if scope != "none":
            branch, seen = branch_and_scope(scope, foreground[image], query, window)
            attention, normed = block.branches[branch], block.attention_norm(tokens[image])
            keys, values = torch.stack([attention.key_value(normed[place]) for place in seen]).split(WIDTH, 1)
            heads = zip(
                attention.query(normed[query]).split(size),
                keys.split(size, 1),
                values.split(size, 1),
                strict=True,
            )
            mixed = [torch.softmax(k @ q / size**0.5, 0) @ v for q, k, v in heads]
            token = attention.merge(torch.cat(mixed)) + token  # equations 9 and 12
        result[image][query] = block.mlp(token) + token  # equations 10 and 13
    return result


@pytest.mark.parametrize(
    ("scope", "window"), [*product(BRANCHES, [2]), ("dual", 0), ("dual", 4), ("local", 12)]
)
def test_block_equals_the_equations(scope, window):
    block, foreground = block_for(scope), foregrounds()
    tokens = torch.randn(*foreground.shape, WIDTH, requires_grad=True)
    results = [way(block, tokens, foreground, scope, window) for way in (fast, slow)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), tokens) for result in results))


@pytest.mark.parametrize("everywhere", [False, True])
def test_a_batch_with_one_kind_of_token_only(everywhere):
    block, foreground = block_for("dual"), torch.full((2, ROWS, COLUMNS), everywhere)
    tokens = torch.randn(*foreground.shape, WIDTH)
    result = fast(block, tokens, foreground, "dual")
    torch.testing.assert_close(result, slow(block, tokens, foreground, "dual", 2))
    result.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in block.parameters())


@pytest.mark.parametrize(
    ("scope", "depends"), [("dual", False), ("split", False), ("global", True), ("local", True)]
)
def test_foreground_does_not_depend_on_background(scope, depends):
    block, foreground = block_for(scope), foregrounds()
    tokens = torch.randn(*foreground.shape, WIDTH, requires_grad=True)
    (influence,) = torch.autograd.grad(
        fast(block, tokens, foreground, scope)[foreground].square().sum(), tokens
    )
    assert influence[foreground].all()
    assert influence[~foreground].any() == depends


def test_background_hears_its_foreground_neighbours_only():
    block, foreground = block_for("dual"), torch.ones(1, ROWS, COLUMNS, dtype=torch.bool)
    foreground[0, 1, 1] = False
    tokens = torch.randn(*foreground.shape, WIDTH, requires_grad=True)
    (influence,) = torch.autograd.grad(
        fast(block, tokens, foreground, "dual")[0, 1, 1].square().sum(), tokens
    )
    assert influence[0].any(-1).nonzero().tolist() == [list(place) for place in product(range(3), range(3))]
