//! Fuzzy matching: the one ranker, for commands, pickers and paths.

use crate::text;
use memchr::memmem::Finder;
use std::collections::BinaryHeap;

/// The indices of the best matches, best first. An empty query keeps the order given.
pub fn best<'a>(query: &str, candidates: impl IntoIterator<Item = &'a str>, limit: usize) -> Vec<usize> {
    let (query, candidates) = (Query::new(query), candidates.into_iter().enumerate());
    if query.letters.is_empty() {
        return candidates.map(|(index, _)| index).take(limit).collect();
    }
    let mut shortlist = Shortlist::new(limit);
    for (index, candidate) in candidates {
        if let Some(fit) = query.fit(&fold(candidate)) {
            shortlist.offer((fit, index));
        }
    }
    shortlist.into_sorted().into_iter().map(|(_, index)| index).collect()
}

/// Text without case. `str::to_lowercase` would make a sigma depend on what follows it.
pub fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().flat_map(char::to_lowercase).collect() }
}

/// How well a text matches. Less is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    shape: Shape,
    length: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    Prefix,
    WordStart,
    Contiguous,
    /// With the cost of its gaps.
    Scattered(u32),
}

/// Which letters a folded text holds, roughly. It rules out most texts without reading them.
#[derive(Clone, Copy)]
pub struct LetterSet(u64);

impl LetterSet {
    pub fn of(folded: &str) -> Self {
        let bit = |byte: u8| if byte.is_ascii_lowercase() { byte - b'a' } else { 26 + byte % 38 };
        Self(folded.bytes().filter(|byte| !byte.is_ascii_whitespace()).fold(0, |set, byte| set | 1 << bit(byte)))
    }
}

pub struct Query {
    whole: Finder<'static>,
    /// Without spaces, so that "gpt 4" finds "gpt-4".
    letters: Vec<char>,
    set: LetterSet,
}

impl Query {
    pub fn new(query: &str) -> Self {
        let folded = fold(query);
        let letters = folded.chars().filter(|c| !c.is_ascii_whitespace()).collect();
        Self { whole: Finder::new(&folded).into_owned(), letters, set: LetterSet::of(&folded) }
    }

    pub fn may_fit(&self, text: LetterSet) -> bool {
        self.set.0 & !text.0 == 0
    }

    /// `folded` comes from [`fold`].
    pub fn fit(&self, folded: &str) -> Option<Fit> {
        let bytes = folded.as_bytes();
        let shape = if bytes.starts_with(self.whole.needle()) {
            Shape::Prefix
        } else {
            let end = self.earliest_end(folded)?;
            let shape_at = |start| if starts_word(bytes, start) { Shape::WordStart } else { Shape::Contiguous };
            let contiguous = self.whole.find_iter(bytes).map(shape_at).min();
            contiguous.unwrap_or_else(|| Shape::Scattered(self.gap_cost(text::head(folded, end))))
        };
        Some(Fit { shape, length: bytes.len() })
    }

    /// The length of the shortest start of `text` that has all the letters in order.
    fn earliest_end(&self, text: &str) -> Option<usize> {
        self.letters.iter().try_fold(0, |from, &letter| {
            let distance = if letter.is_ascii() {
                memchr::memchr(letter as u8, &text.as_bytes()[from..])
            } else {
                text.get(from..)?.find(letter)
            };
            Some(from + distance? + letter.len_utf8())
        })
    }

    /// Matches backwards from the earliest end, which draws the letters together.
    fn gap_cost(&self, text: &str) -> u32 {
        // People shorten a name to the starts of its words.
        let run_cost = |start| if starts_word(text.as_bytes(), start) { 1 } else { 3 };
        let (mut cost, mut start) = (0, text.len());
        for &letter in self.letters.iter().rev() {
            let before = text::head(text, start);
            let found =
                if letter.is_ascii() { memchr::memrchr(letter as u8, before.as_bytes()) } else { before.rfind(letter) };
            let found = found.unwrap_or_default();
            if found + letter.len_utf8() < start {
                cost += run_cost(start);
            }
            start = found;
        }
        cost + run_cost(start)
    }
}

fn starts_word(text: &[u8], at: usize) -> bool {
    text[..at].last().is_none_or(|before| before.is_ascii() && !before.is_ascii_alphanumeric())
}

/// The least `limit` of the items offered.
pub struct Shortlist<T> {
    kept: BinaryHeap<T>,
    limit: usize,
}

impl<T: Ord> Shortlist<T> {
    pub fn new(limit: usize) -> Self {
        Self { kept: BinaryHeap::new(), limit }
    }

    /// The item that a newcomer must beat, once the list is full.
    pub fn to_beat(&self) -> Option<&T> {
        self.kept.peek().filter(|_| self.kept.len() >= self.limit)
    }

    pub fn offer(&mut self, item: T) {
        if self.kept.len() < self.limit {
            self.kept.push(item);
        } else if let Some(mut worst) = self.kept.peek_mut().filter(|worst| item < **worst) {
            *worst = item;
        }
    }

    pub fn into_sorted(self) -> Vec<T> {
        self.kept.into_sorted_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranked<'a>(query: &str, candidates: &[&'a str]) -> Vec<&'a str> {
        best(query, candidates.iter().copied(), usize::MAX).into_iter().map(|index| candidates[index]).collect()
    }

    #[test]
    fn prefixes_and_contiguous_matches_come_first() {
        let names = ["improved", "make-of-day", "remodel", "set-mode", "help", "model", "MODE"];
        assert_eq!(ranked("Mod", &names), ["MODE", "model", "set-mode", "remodel", "make-of-day", "improved"]);
        assert_eq!(best("mod", names, 2), [6, 5]);
        assert!(best("mod", names, 0).is_empty());
    }

    #[test]
    fn an_empty_query_and_ties_keep_the_order_given() {
        assert_eq!(best("", ["ccc", "a", "bb"], 2), [0, 1]);
        assert_eq!(best("a", ["ac", "ab", "aa"], 3), [0, 1, 2]);
    }

    #[test]
    fn letters_match_whole_in_any_script_and_spaces_are_gaps() {
        assert_eq!(ranked("ÜB", &["grün-blau", "über", "uber"]), ["über", "grün-blau"]);
        assert_eq!(ranked("ΟΣ", &["ΟΣΑ"]), ["ΟΣΑ"]);
        assert!(ranked("é", &["ã©"]).is_empty());
        assert_eq!(ranked("gpt 4", &["gpt-5", "gpt-4o"]), ["gpt-4o"]);
    }

    proptest::proptest! {
        #[test]
        fn a_text_matches_exactly_when_it_has_the_letters_in_order(query in "[aBé日/]{0,4}", text in "[AbÉ日/ ]{0,12}") {
            let (matcher, folded) = (Query::new(&query), fold(&text));
            let mut rest = folded.chars();
            let expected = fold(&query).chars().all(|letter| rest.any(|c| c == letter));
            assert_eq!(matcher.fit(&folded).is_some(), expected);
            assert!(!expected || matcher.may_fit(LetterSet::of(&folded)));
        }
    }
}
