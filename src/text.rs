//! Decoding, shortening and counting text, never inside a character.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use std::borrow::Cow;

/// With fewer different bytes outside ASCII, the detector's guess is chance.
const MIN_EVIDENCE: usize = 6;

/// The encoding of a file's bytes, and the length of its byte-order mark.
pub fn encoding_of(bytes: &[u8]) -> (&'static Encoding, usize) {
    Encoding::for_bom(bytes).unwrap_or_else(|| {
        // The detector says the same of valid UTF-8, a hundred times more slowly.
        if Encoding::utf8_valid_up_to(bytes) == bytes.len() || is_mostly_utf8(bytes) {
            return (encoding_rs::UTF_8, 0);
        } else if (0x80..=0xff).filter(|byte| bytes.contains(byte)).take(MIN_EVIDENCE).count() < MIN_EVIDENCE {
            return (if is_japanese(bytes) { encoding_rs::SHIFT_JIS } else { encoding_rs::WINDOWS_1252 }, 0);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        (detector.guess(None, Utf8Detection::Allow), 0)
    })
}

fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let sound = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii()).count();
    sound > bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum()
}

/// Sound Shift-JIS with a kana, or with a common kanji that is not inside a Latin word, as in "l’école".
fn is_japanese(bytes: &[u8]) -> bool {
    let is_sign = |three: &[u8]| match three {
        [before, 0x88..=0x9f, 0x80..=0xff] => !before.is_ascii_alphabetic(),
        _ => matches!(three, [_, 0x82 | 0x83, _]),
    };
    [b" ", bytes].concat().windows(3).any(is_sign) && !encoding_rs::SHIFT_JIS.decode_without_bom_handling(bytes).1
}

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_of(bytes).0.decode_with_bom_removal(bytes).0
}

pub fn is_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(8192)];
    Encoding::for_bom(bytes).is_none() && memchr::memchr(0, start).is_some()
}

/// At most the first `max` bytes.
pub fn head(text: &str, max: usize) -> &str {
    text.split_at(text.floor_char_boundary(max)).0
}

/// At most the last `max` bytes.
pub fn tail(text: &str, max: usize) -> &str {
    text.split_at(text.ceil_char_boundary(text.len().saturating_sub(max))).1
}

/// The part between two byte offsets, each moved back to the start of its character.
pub fn between(text: &str, start: usize, end: usize) -> &str {
    let before_end = head(text, end);
    before_end.split_at(before_end.floor_char_boundary(start)).1
}

/// At most `max` characters, ending in "..." if some were cut.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}...", head(text, end)).into(),
        None => text.into(),
    }
}

/// The first word and the trimmed rest.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// "1 line", "2 lines", "3 matches".
pub fn count(n: usize, noun: &str) -> String {
    match (n, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{n} {stem}ies"),
        _ if noun.ends_with("ch") => format!("{n} {noun}es"),
        _ => format!("{n} {noun}s"),
    }
}

pub fn byte_size(bytes: u64) -> String {
    match bytes {
        0..1024 => count(bytes as usize, "byte"),
        1024..0x10_0000 => format!("{} KB", bytes >> 10),
        _ => format!("{} MB", bytes >> 20),
    }
}

/// "950", "12.3k", "1.2M".
pub fn short_number(n: u64) -> String {
    match n {
        0..1000 => n.to_string(),
        1000..1_000_000 => format!("{:.1}k", n as f64 / 1e3).replace(".0", ""),
        _ => format!("{:.1}M", n as f64 / 1e6).replace(".0", ""),
    }
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.1 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = fold(word);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= (word.chars().count() / 4).clamp(1, 3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fault_44_shortening_never_splits_a_character() {
        let text = "日本語のテキスト🙂";
        for max in 0..=text.len() + 1 {
            assert!(text.starts_with(head(text, max)) && head(text, max).len() <= max);
            assert!(text.ends_with(tail(text, max)) && tail(text, max).len() <= max);
        }
        assert_eq!(clip(text, 3), "日本語...");
        assert_eq!(between(text, 4, 10), "本語");
    }

    #[test]
    fn short_and_damaged_texts_keep_their_encoding() {
        let latin = ["price £5\n", "ação", "l’école", "“Hi” ½"].map(|text| (encoding_rs::WINDOWS_1252, text));
        let japanese = ["東京 x", "テスト", "表示"].map(|text| (encoding_rs::SHIFT_JIS, text));
        for (encoding, text) in
            latin.into_iter().chain(japanese).chain([(encoding_rs::WINDOWS_1251, "привет, как дела")])
        {
            assert_eq!(decode(&encoding.encode(text).0), text);
        }
        assert_eq!(decode(&["é ü ".as_bytes(), b"\xe9\n"].concat()), "é ü \u{fffd}\n");
    }

    #[test]
    fn slips_find_their_word_and_strangers_do_not() {
        let keys = ["model", "mode", "temperature", "maxTokens"];
        assert_eq!(nearest("temprature", keys), Some("temperature"));
        assert_eq!(nearest("max_tokens", keys), Some("maxTokens"));
        assert_eq!(nearest("modle", keys), Some("model"));
        assert_eq!(nearest("editor", keys), None);
    }
}
