use super::ink::visible_width;
use super::*;
use crate::render::Theme;
use dialoguer::console::strip_ansi_codes;
use proptest::prelude::*;

fn rich(width: usize) -> Look {
    Look { plain: false, theme: Theme::named("ember"), width }
}

fn screen(text: &str, width: usize) -> String {
    strip_ansi_codes(&render(text, &rich(width))).into_owned()
}

/// What is out before the reply ends.
fn so_far(text: &str, look: &Look) -> String {
    let mut out = String::new();
    Markdown::new(look).push(text, &mut out);
    strip_ansi_codes(&out).into_owned()
}

#[test]
fn blocks_are_laid_out() {
    for (text, expected) in [
        ("", ""),
        ("\n \n", ""),
        ("\n\n# Title\n\n\n\none\r\ntwo\r\n\r\n", "Title\n\none\ntwo\n"),
        ("Title\n===\n* * *", "Title\n────────────────────\n────────────────────\n"),
        ("- one two three four five\n  - six\n-\n", "• one two three four\n  five\n  • six\n•\n"),
        ("9. a\n  - b\n10) c\nlazy", "9. a\n   • b\n10) c\n    lazy\n"),
        ("- a\n       - b\n\t\t\t- c", "• a\n  • b\n    • c\n"),
        ("- [x] a\n- [ ] b\n- [y] c", "• [x] a\n• [ ] b\n• [y] c\n"),
        ("> a\n>\n> > b\n\nc", "│ a\n│\n│ │ b\n\nc\n"),
        (">>>>>>>>>>>> deep", "│ │ │ │ │ deep\n"),
        ("see https://example.com/a/long/path now", "see\nhttps://example.com/a/long/path\nnow\n"),
        ("日本語のテキストです。折り返します", "日本語のテキストで\nす。折り返します\n"),
        ("👨‍👩‍👧 👨‍👩‍👧 ❤️ ❤️ 🇯🇵 🇯🇵 ab cd", "👨‍👩‍👧 👨‍👩‍👧 ❤️ ❤️ 🇯🇵 🇯🇵 ab\ncd\n"),
        ("a\n\n    code\n\n\tmore\n\nb", "a\n\n```\ncode\n\nmore\n```\n\nb\n"),
        ("- ```sh\n  ls", "•\n```sh\nls\n```\n"),
        ("| not a table\nat all", "| not a table\nat all\n"),
    ] {
        assert_eq!(screen(text, 20), expected, "{text:?}");
    }
}

#[test]
fn spans_lose_their_marks() {
    for (text, expected) in [
        ("*a* **b c** ***d*** _e f_ __g h__ ~~i j~~ `k l` `` m`n ``", "a b c d e f g h i j k l m`n"),
        ("**a\nb** **c *d* e**, **/help** **a**/**b**", "a\nb c d e, /help a/b"),
        ("[a b](http://c \"d e\") <http://f> [http://g](http://g)", "a b (http://c) \"d e\" http://f http://g"),
        ("![a b](c.png) [`d`](e)", "image: a b (c.png) d (e)"),
        ("&lt;a&gt; &amp; \\*b\\* &copy;", "<a> & *b* ©"),
        ("これは**重要：**です", "これは重要：です"),
    ] {
        assert_eq!(screen(text, 80), format!("{expected}\n"));
    }
    assert_eq!(render("a **b *c* d** e", &rich(80)), "a \x1b[1mb \x1b[3mc \x1b[0m\x1b[1md \x1b[0me\n");
}

#[test]
fn what_only_looks_like_markup_is_kept() {
    for text in [
        "2 * 3 * 4, 2*3*4, a*b and c*d, x**2 + y**2, (a)*(b)*(c)",
        "*.rs, src/*.rs or lib/*.rs, **/*.py and a/**/b/**/c",
        "snake_case_name, _private, __init__.py, *args and **kwargs",
        "$5 and $6, ~/a and ~/b, ~5~, C:\\dir\\file, a && b",
        "Vec<String> and <div class=\"a\">b</div> <!-- c -->",
        "<div>\na\n</div>",
        "[a][1] and [b], handlers[kind](event)\n[1]: http://example.com \"c\"",
        "a ` stray, [ another, and - 1. # > in mid-line",
        "#hash\n#\n-1\n1.5",
    ] {
        assert_eq!(screen(text, 80), format!("{text}\n"));
        assert_eq!(render(text, &Look::plain()), format!("{text}\n"));
    }
}

#[test]
fn tables_are_grids_where_they_fit() {
    let table = "| name | n | note |\n|---|--:|:-:|\n| `a|b` | 10 | 2 * 3 |\n| 日本 | 2 | x \\| y |";
    assert_eq!(screen(table, 40), "name │  n │ note\n─────┼────┼──────\na|b  │ 10 │ 2 * 3\n日本 │  2 │ x | y\n");
    assert_eq!(screen(table, 12), "name: a|b\nn: 10\nnote: 2 * 3\n\nname: 日本\nn: 2\nnote: x | y\n");
    assert_eq!(screen("|a|\n|-|\n|b<br>c|extra|\nd", 40), "a │\n──┼──────\nb │ extra\nc │\nd\n");
    assert_eq!(screen("| | |\n|-|-|\n|a|b|", 40), "──┼──\na │ b\n");
    let wordy = format!("|a|b|\n|-|-|\n|{0}|{0}|", "word ".repeat(12));
    let wrapped = screen(&wordy, 40);
    assert!(wrapped.contains('┼') && wrapped.lines().all(|line| visible_width(line) <= 40), "{wrapped}");
    assert_eq!(wrapped.matches("word").count(), 24);
}

#[test]
fn plain_has_words_for_symbols() {
    let text =
        "# T\n\n**a** ~~b~~\n\n---\n\n- [x] c\n  1. [ ] d\n> e\n\nk | v\n-|-\n1 | 2\n3 | 4\n\n```sh\nls\n```\n~~~\nx";
    let expected = "T\n\na (struck out: b)\n\n- done: c\n  1. to do: d\nquote: e\n\nk: 1\nv: 2\n\nk: 3\nv: 4\n\n\
        code block 1, sh:\nls\nend of code block 1\ncode block 2:\nx\nend of code block 2\n";
    assert_eq!(render(text, &Look { plain: true, ..rich(5) }), expected);
    assert_eq!(so_far("one\ntwo three ", &Look::plain()), "one\n");
}

#[test]
fn prose_appears_as_it_arrives() {
    for (text, expected) in [
        ("Hello ", "Hello"),
        ("- one two thr", "• one two"),
        ("1 2 3 ", "1 2 3"),
        ("a **b c", "a"),
        ("a **b c** d", "a b c"),
        ("2 * 3 *.rs a_b [1] c", "2 * 3 *.rs a_b [1]"),
        ("a *b `c [d\n\n", "a *b `c [d\n"),
        ("日本語です", "日本語で"),
        ("```\na\nb", "```\na\n"),
    ] {
        assert_eq!(so_far(text, &rich(80)), expected);
    }
    assert!(so_far(&format!("`{}", "word ".repeat(300)), &rich(80)).ends_with("word"));
}

#[test]
fn a_reply_survives_a_prompt_and_a_resize() {
    let (mut markdown, mut out) = (Markdown::new(&rich(80)), String::new());
    markdown.break_line(&mut out);
    markdown.push("- **one** tw", &mut out);
    markdown.break_line(&mut out);
    markdown.break_line(&mut out);
    assert!(out.ends_with("one\x1b[0m\n"));
    markdown.set_width(12);
    markdown.push("o three four ", &mut out);
    markdown.break_line(&mut out);
    markdown.finish(&mut out);
    assert_eq!(strip_ansi_codes(&out), "• one\n  two three\n  four\n");
}

#[test]
fn code_blocks_are_found_wherever_they_are() {
    for (text, expected) in [
        ("````md\n```sh\nls\n```\n````", &["```sh\nls\n```\n"][..]),
        ("1. a\n   ```\n   b\n\n   \tc \n   ```\n> ~~~\n>  d\ne", &["b\n\n\tc \n", " d\n"]),
        ("- a\n  ```\nif b:\n    c\n  ```", &["if b:\n    c\n"]),
        ("```\r\n# a\r\n> b\r\n    ```\r\n```\r\n```\n```", &["# a\n> b\n    ```\n", ""]),
        ("```a``` b", &[]),
    ] {
        assert_eq!(code_blocks(text), expected, "{text:?}");
    }
}

#[test]
fn code_is_highlighted_unless_a_line_is_very_long() {
    for code in ["rust\nlet a;", "TypeScript\nconst a = 1", "toml\na = 1", "shell\n# a", "diff\n+a"] {
        assert!(render(&format!("```{code}"), &rich(80)).lines().nth(1).unwrap().contains('\x1b'), "{code}");
    }
    for code in ["unknown\nlet a;".into(), format!("rust\n{}", "let a;".repeat(200))] {
        assert!(!render(&format!("```{code}"), &rich(80)).lines().nth(1).unwrap().contains('\x1b'));
    }
}

#[test]
fn fault_41_code_gains_no_indent_and_no_break() {
    let command = "cargo test --workspace -- --exact a::b\n\tindented by a tab\n";
    let quoted: String = command.lines().map(|line| format!(">    {line}\n")).collect();
    assert!(screen(&format!("> 1. Run:\n>    ```sh\n{quoted}"), 20).contains(&format!("\n{command}")));
    assert_eq!(screen("Run `git log --oneline --graph`.", 20), "Run\ngit log --oneline --graph.\n");
}

#[test]
fn fault_45_no_control_gets_through() {
    let hostile = "a\x1b[2J\x07\u{9b}\u{202e}\r&#27;[2J&#x202e;&#7;";
    let text =
        format!("# {hostile}\n[a](&#27;c \"&#27;c\") `{hostile}`\n\n|{hostile}|\n|-|\n\n```{hostile}\n{hostile}");
    for look in [Look::plain(), Look { theme: Theme::default(), ..rich(80) }] {
        assert!(!render(&text, &look).contains(safe::is_control));
    }
    assert!(!code_blocks(&text)[0].contains(safe::is_control));
}

/// Each `@` becomes a word of its own.
const FRAGMENTS: &[&str] = &[
    "@",
    "@ @ @ ",
    " ",
    "\n",
    "\n",
    "\n\n",
    "\r\n",
    "\t",
    "    ",
    "\n# ",
    "\n- ",
    "\n  - ",
    "\n1. ",
    "\n> ",
    "- [x] ",
    "*",
    "**",
    "_",
    "~~",
    "`",
    "[",
    "]",
    "(",
    ")",
    "\\",
    "|",
    "<",
    ">",
    "&amp;",
    "&#27;",
    "\x1b",
    "**@ @**",
    "`@ @`",
    "<@>",
    "[@](@ \"@\")",
    "![@](@)",
    "\n[@]: @\n",
    "\n```\n",
    "\n```sh\n",
    "\n  ````@\n",
    "\n---\n",
    "\n===",
    "日本語。",
    "👨‍👩‍👧",
    "e\u{301}",
    "\n| @ | @ |\n|---|--:|\n",
    "| @ | @ @ | @ |\n",
    "\n-|-\n",
    "<br>",
];

/// A text and its number of words.
fn document() -> impl Strategy<Value = (String, usize)> {
    prop::collection::vec(prop::sample::select(FRAGMENTS), 0..40).prop_map(|fragments| {
        let text = fragments.concat();
        let numbered =
            text.split('@').enumerate().map(|(n, part)| if n == 0 { part.into() } else { format!("w{n}w{part}") });
        (numbered.collect(), text.matches('@').count())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_split_looks_the_same_and_loses_no_word(
        (text, words) in document(),
        sizes in prop::collection::vec(1usize..9, 1..8),
    ) {
        for look in [Look::plain(), rich(1), rich(20), rich(47), rich(2000)] {
            let (mut markdown, mut out, mut rest) = (Markdown::new(&look), String::new(), text.as_str());
            for size in sizes.iter().cycle() {
                let (delta, later) = rest.split_at(rest.ceil_char_boundary(*size));
                markdown.push(delta, &mut out);
                prop_assert!(!look.plain || out.is_empty() || out.ends_with('\n'));
                rest = later;
                if rest.is_empty() {
                    break;
                }
            }
            markdown.finish(&mut out);
            prop_assert_eq!(&out, &render(&text, &look));
            prop_assert!(out.is_empty() || (out.ends_with('\n') && !out.ends_with("\n\n") && !out.starts_with('\n')));
            for line in out.lines() {
                prop_assert!(line.rsplit_once('\x1b').is_none_or(|(_, last)| !look.plain && last.starts_with("[0m")));
            }
            // Tables reorder words: a grid wraps cells side by side, and records repeat headings.
            let is_ordered = !text.contains("-|");
            let shown = strip_ansi_codes(&out);
            let mut unread = &*shown;
            for word in (1..=words).map(|n| format!("w{n}w")) {
                let found = unread.split_once(&word);
                prop_assert!(found.is_some(), "{word} is not in {out:?}");
                unread = found.filter(|_| is_ordered).map_or(unread, |(_, later)| later);
            }
            if look.plain {
                prop_assert_eq!(out.matches("end of code block").count(), code_blocks(&text).len());
            }
        }
    }
}
