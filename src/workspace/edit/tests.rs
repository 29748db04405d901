use super::*;
use encoding_rs::{SHIFT_JIS, WINDOWS_1252};
use proptest::prelude::*;
use std::path::Path;

fn edit(bytes: impl AsRef<[u8]>, old: &str, new: &str) -> Result<Vec<u8>> {
    replace(&TextFile::new(Path::new("f"), bytes.as_ref().into()), old, new, false).map(|edited| edited.file.bytes)
}

#[track_caller]
fn check(before: &str, old: &str, new: &str, after: &str) {
    assert_eq!(String::from_utf8(edit(before, old, new).unwrap()).unwrap(), after);
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[test]
fn fault_01_line_endings_are_the_files_own() {
    check("a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n");
    check("a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n");
    check("a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD\n");
    check("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    check("a\r\nb\r\n", "\nb", "", "a\r\n");
}

#[test]
fn fault_02_a_byte_order_mark_is_neither_added_nor_dropped() {
    check("\u{feff}one\n", "one", "two", "\u{feff}two\n");
    check("\u{feff}one\n", "\u{feff}one", "two", "\u{feff}two\n");
    check("one\n", "one", "\u{feff}two", "two\n");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(edit(utf16("é🙂\r\nold\r\n", order), "old", "n\n🙂").unwrap(), utf16("é🙂\r\nn\r\n🙂\r\n", order));
    }
}

#[test]
fn fault_03_legacy_encodings_keep_their_bytes() {
    let latin = |text| WINDOWS_1252.encode(text).0.into_owned();
    let before = latin("x = 1\n// un café à la crème, s'il vous plaît\n");
    assert_eq!(edit(&before, "x = 1", "é = 2").unwrap(), latin("é = 2\n// un café à la crème, s'il vous plaît\n"));
    assert!(edit(&before, "x = 1", "x = '→'").unwrap_err().message.contains("no \"→\""));

    // ED 40 is a second code for a character that encoders write as FA 5C.
    let japanese = |text| {
        [&SHIFT_JIS.encode("// これは日本語のコメントです").0, &b"\xed\x40\n"[..], &SHIFT_JIS.encode(text).0].concat()
    };
    assert_eq!(edit(japanese("名前 = 表示\n"), "表示", "設定").unwrap(), japanese("名前 = 設定\n"));
}

#[test]
fn a_stray_byte_stays_in_a_file_that_stays_utf8() {
    let damaged = |text: &str| ["naïve 日本 ".as_bytes(), b"\xe9", text.as_bytes()].concat();
    assert_eq!(edit(damaged("über\n"), "über", "café").unwrap(), damaged("café\n"));
}

#[test]
fn fault_04_spaces_for_tabs_are_accepted_and_put_right() {
    let go = "func f() {\n\tif x {\n\t\treturn\n\t}\n}\n";
    let after = "func f() {\n\tif x {\n\t\tfor {\n\t\t\tg()\n\t\t}\n\t}\n}\n";
    check(go, "    if x {\n        return\n", "    if x {\n        for {\n            g()\n        }\n", after);
    check(go, "  if x {\n    return", "  if x {\n    for {\n      g()\n    }", after);
    check("    a\n        b\n", "a\n    b", "a\n    c\n        d", "    a\n        c\n            d\n");
    assert!(edit("\tx y\n\t\tx y\n", "  x y", "  z").is_err(), "two places fit");
}

#[test]
fn a_miss_shows_the_nearest_lines() {
    let text: String = (0..50).map(|n| format!("filler {n}\n")).collect::<String>() + "let total = price * count;\n";
    assert!(
        edit(&text, "let total = price*cnt;", "x").unwrap_err().to_string().contains("51|let total = price * count;")
    );
    assert!(edit(&text, "filler 20\nwrong", "x").unwrap_err().to_string().contains("21|filler 20\n22|filler 21"));
}

#[test]
fn several_matches_need_replace_all() {
    assert!(edit("a\nb\na\n", "a", "c").unwrap_err().message.contains("2 places, from line 1, 3"));
    assert!(edit("aaa", "aa", "b").is_err(), "overlapping matches are as ambiguous");
    let edited = replace(&TextFile::new(Path::new("f"), b"a\r\nb\na".into()), "a", "c", true).unwrap();
    assert_eq!((edited.file.bytes.as_slice(), edited.replacements), (&b"c\r\nb\nc"[..], 2));
}

#[test]
fn a_rewrite_keeps_encoding_and_line_endings() {
    let file = TextFile::new(Path::new("f"), utf16("a\r\nb\r\n", u16::to_le_bytes));
    assert_eq!(rewrite(&file, "a\nc\nd\n").unwrap().bytes, utf16("a\r\nc\r\nd\r\n", u16::to_le_bytes));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_byte_outside_the_span_changes(
        before in prop::collection::vec(1u8..=255, 0..40),
        after in prop::collection::vec(1u8..=255, 0..40),
        new in "[a-z ]{1,8}",
    ) {
        let around = |middle: &str| [b"# ", &before[..], b"\n ", middle.as_bytes(), b" \n", &after].concat();
        prop_assert_eq!(edit(around("OLD TEXT"), "OLD TEXT", &new).unwrap(), around(&new));
    }
}
