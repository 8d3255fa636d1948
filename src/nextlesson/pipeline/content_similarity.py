"""How similar items' texts are, and how well they match some words: by TF-IDF, and optionally by a text model too."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.catalogue import TEXT_COLUMNS, Catalogue
from nextlesson.forking import require_polars_threads
from nextlesson.models.features.matrices import as_matrix
from nextlesson.models.features.sentences import sentence_vectors
from nextlesson.models.features.text import term_bags, term_weights, words_of
from nextlesson.pipeline.word_forms import forms_of, normalised

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DESCRIBED_CHARACTERS = 400
MAX_WORDS = 30
MIN_COVERED = 0.4
MIN_MEANING = 0.25


@dataclass(frozen=True)
class TextEmbeddings:
    model: str
    vectors: Floats  # by item

    @classmethod
    def of(cls, model: str, catalogue: Catalogue) -> "TextEmbeddings":
        return cls(model, sentence_vectors(model, _texts(catalogue).to_list()))

    def updated(self, before: Catalogue, after: Catalogue) -> "TextEmbeddings":
        """Only the texts that are new or have changed are encoded."""
        texts, vectors = _texts(after), np.resize(self.vectors, (len(after), self.vectors.shape[1]))
        changed = texts.ne_missing(_texts(before).extend_constant(None, len(after)).head(len(after))).arg_true()
        if len(changed):
            vectors[changed] = sentence_vectors(self.model, texts.gather(changed).to_list())
        return TextEmbeddings(self.model, vectors)


class ContentSimilarity:
    def __init__(self, catalogue: Catalogue, embeddings: TextEmbeddings | None) -> None:
        self._catalogue, self.embeddings = catalogue, embeddings

    def between(self, rows: Ints, columns: Ints) -> Floats:
        """Cosines from 0 to 1. A text model's are averaged with those of the words, which know the local jargon."""
        by_words: Floats = (self._terms[rows] @ self._terms[columns].T).toarray()
        return (
            by_words
            if self.embeddings is None
            else (by_words + (self._centred[rows] @ self._centred[columns].T).clip(0)) / 2
        )

    def to_words(self, text: str) -> Floats:
        """By item, with 1 for the best match."""
        require_polars_threads()
        scores = np.zeros(len(self._catalogue), np.float32)
        words = pl.select(words_of(normalised(pl.lit(text)))).item().unique(maintain_order=True)[:MAX_WORDS].to_list()
        covered, asked = np.zeros(len(scores)), 0.0
        for at, word in enumerate(words):
            # Two words may be written as one: "pivot tables" finds "PivotTable".
            joined = ["".join(words[start : start + 2]) for start in (at - 1, at) if 0 <= start < len(words) - 1]
            forms = [form for each in (word, *joined) for form in self._forms_of(each)]
            found = self._words.filter(pl.col("term").is_in(forms)).group_by("row").agg(pl.col("weight").max())
            rarity = np.log(1 + len(scores) / max(1, len(found)))
            scores[found["row"].to_numpy()] += rarity * np.sqrt(found["weight"].to_numpy())
            covered[found["row"].to_numpy()] += rarity * len(word)
            asked += rarity * len(word)
        scores *= covered >= MIN_COVERED * asked  # sharing "to" with "how to bake bread" is no match
        scores /= max(scores.max(initial=0), 1e-9)
        if self.embeddings is not None:
            query_embedding = sentence_vectors(self.embeddings.model, [text])[0] - self.embeddings.vectors.mean(axis=0)
            meaning = self._centred @ query_embedding / max(np.linalg.norm(query_embedding), 1e-9)
            scores += (meaning >= MIN_MEANING) * (meaning / max(meaning.max(), 1e-9)) ** 2
        best: Floats = scores / max(scores.max(initial=0), 1e-9)
        return best

    @cached_property
    def _terms(self) -> "csr_array[np.float32]":
        terms, count = term_bags(term_weights(self._catalogue), len(self._catalogue))
        return as_matrix(terms, max(1, count))

    def _forms_of(self, word: str) -> set[str]:
        return forms_of(word, self._vocabulary.filter(self._vocabulary.str.starts_with(word[:3])).to_list())

    @cached_property
    def _words(self) -> pl.DataFrame:
        """A row for each word of each item. A tag may have several."""
        columns = [name for name in (*TEXT_COLUMNS, *self._catalogue.feature_columns) if name in self._catalogue.table]
        terms = term_weights(
            Catalogue(self._catalogue.table.with_columns(normalised(pl.col(each)) for each in columns))
        )
        distinct = terms.select(pl.col("term").unique())
        words = distinct.with_columns(word=words_of(pl.col("term").str.replace(r"^\d+=", "")))
        return terms.join(words.explode("word").drop_nulls(), on="term").select("row", "weight", term="word")

    @cached_property
    def _vocabulary(self) -> pl.Series:
        return self._words["term"].unique()

    @cached_property
    def _centred(self) -> Floats:
        """All of one catalogue's texts are somewhat alike; only the differences tell."""
        vectors = (
            np.zeros((0, 0))
            if self.embeddings is None
            else self.embeddings.vectors - self.embeddings.vectors.mean(axis=0)
        )
        centred: Floats = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)
        return centred


def _texts(catalogue: Catalogue) -> pl.Series:
    tags = (catalogue.column(name).str.replace_all("|", ", ", literal=True) for name in catalogue.feature_columns)
    parts = [catalogue.titles, *tags, catalogue.column("description").str.head(DESCRIBED_CHARACTERS)]
    return pl.select(pl.concat_str(map(pl.lit, parts), separator=". ", ignore_nulls=True)).to_series()
