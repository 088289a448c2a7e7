"""Small sets of sequences, and their likelihoods by brute force."""

import itertools

import numpy as np
import pandas as pd

import alma_models as alma


def table(sequences):
    """From [(text, {coder: tags})], in which a tag of ? is one that was not given."""
    rows = [
        (name, position, token, coder, tag)
        for name, (text, by_coder) in enumerate(sequences)
        for coder, tags in by_coder.items()
        for position, (token, tag) in enumerate(zip(text.split(), tags.split(), strict=True))
    ]
    return pd.DataFrame(rows, columns=["sequence", "position", "token", "coder", "label"])


def read(sequences, **options):
    return alma.read(table(sequences), **options)


SHORT = [
    ("Ada Byron wrote", {"u": "B-PER I-PER O", "v": "O I-PER O", "w": "B-LOC ? B-PER"}),
    ("in", {"u": "O", "w": "B-LOC"}),
    ("New York is big", {"v": "B-LOC I-LOC O O", "w": "B-LOC B-LOC O ?", "u": "O B-PER O O"}),
    ("Ada said", {"w": "B-PER ?"}),
]


def given(data):
    """{(token, coder): label}"""
    return {
        (i, j): k for i, j, k in zip(*(codes.tolist() for codes in data.codes[:3]), strict=True)
    }


def paths(data, sequence):
    """The sequence's tokens, and every path that agrees with its known answers."""
    tokens = range(*data.item_edges[sequence : sequence + 2])
    known = data.codes.known
    options = [range(len(data.classes)) if known[t] < 0 else [known[t]] for t in tokens]
    return tokens, np.array(list(itertools.product(*options)))


def chain_joint(data, sequence, moves, confusion, words):
    """Each path's probability together with the labels and the words."""
    tokens, all_paths = paths(data, sequence)
    labels, joint = given(data), np.ones(len(all_paths))
    for step, token in enumerate(tokens):
        truth = all_paths[:, step]
        joint *= moves[all_paths[:, step - 1] if step else 0, truth]
        joint *= words[truth, data.facets["word"].codes[token]]
        for coder in range(len(data.coders)):
            if (token, coder) in labels:
                previous = labels.get((token - 1, coder), 0) if step else 0
                joint *= confusion[coder, previous, truth, labels[token, coder]]
    return all_paths, joint


def is_legal(tags):
    before = ["O", *tags]
    return all(not t.startswith("I") or b[1:] == t[1:] for b, t in zip(before, tags, strict=False))


def by_sequence(labels):
    return [list(tags) for _, tags in labels.groupby(level=0, sort=False)]
