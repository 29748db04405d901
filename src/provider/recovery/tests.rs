use super::arguments;
use crate::protocol::{ToolSpec, Ui};
use crate::provider::Assembly;
use crate::provider::failure::Class;
use serde_json::{Value, json};

/// Each means `read` with the path `7` and the limit 2.
const FORMS: &[&str] = &[
    r#"<tool_call>{"name":"read","arguments":{"path":"7","limit":2}}</tool_call>"#,
    "<tool_call>\n{name: 'read', arguments: {path: '7', limit: 2,},}\n",
    r#"<tool_call>[{"name":"read","arguments":"{\"path\":\"7\",\"limit\":2}"}]</tool_call>"#,
    "<tool_call>\n<function=read>\n<parameter=path>\n7\n</parameter>\n<parameter=limit>\n2\n</parameter>\n</function>\n</tool_call>",
    "<function=read><parameter=path>7</parameter><parameter=limit>2</parameter></function></tool_call>",
    r#"<function=read>{"path":"7","limit":2}</function>"#,
    r#"<|python_tag|>{"type":"function","name":"read","parameters":{"path":"7","limit":2}}<|eom_id|>"#,
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>7</arg_value><arg_key>limit</arg_key><arg_value>2</arg_value></tool_call>",
    r#"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path":"7","limit":2}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"#,
    r#"<｜DSML｜tool_calls><｜DSML｜invoke name="read"><｜DSML｜parameter name="path" string="true">7</｜DSML｜parameter><｜DSML｜parameter name="limit" string="false">2</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>"#,
    r#"<｜DSML｜ calls><｜DSML｜ invoke name="read"><｜DSML｜ parameter name="path" string="true">7</｜DSML｜ parameter><｜DSML｜ parameter name="limit" string="false">2</｜DSML｜ parameter></｜DSML｜ invoke></｜DSML｜ calls>"#,
    r#"<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path":"7","limit":2}<|tool_call_end|><|tool_calls_section_end|>"#,
    r#"<|open|>tools<|sep|><|open|>call tool="read" index="1"<|sep|><|open|>argument key="path" type="string"<|sep|>7<|close|>argument<|sep|><|open|>argument key="limit" type="number"<|sep|>2<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|>"#,
    r#"<minimax:tool_call><invoke name="read"><parameter name="path">7</parameter><parameter name="limit">2</parameter></invoke></minimax:tool_call>"#,
    r#"<tool_calls> <invoke name="read"> <parameter name="path">7</parameter> <parameter name="limit">2</parameter> </invoke> </tool_calls>"#,
    r#"[TOOL_CALLS]read[ARGS]{"path":"7","limit":2}"#,
    r#"[TOOL_CALLS] [{"name":"read","arguments":{"path":"7","limit":2},"id":"a"}]"#,
    r#"<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path":"7","limit":2}<|call|>"#,
    r#"<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{"path":"7","limit":2}"#,
    "{\n  \"name\": \"read\",\n  \"arguments\": {\"path\": \"7\", \"limit\": 2}\n}",
];

const PROSE: &[&str] = &[
    "  Plain <b>text</b>, a[0] and {braces}.\n\n<div>\n[link](x)\n{\n<tool",
    "<thinking>Nova's</thinking> and a late <think>tag</think>",
    "<tool_call> is the tag that Hermes uses.\n[TOOL_CALLS] is Mistral's.",
    "<function=read> starts a call.\n<tool_call> and <tool_calls> do too.",
    "<tool_call>...</tool_call> goes round it.",
    r#"{"name": "my-package", "arguments": {}}"#,
    r#"{"name": "read", "description": "A definition", "parameters": {}}"#,
    r#"{"type": "function", "returns": 1}"#,
    "to",
    "Like this:\n\n{\"name\":\"read\",\"arguments\":{\"path\":\"a\"}}\n\nI have not run it. Shall I?",
    "{\"name\":\"read\",\"arguments\":{}}\n{\"name\":\"read\",\"arguments\":{}}\nEither would do.",
    "{\"name\":\"read\",\"arguments\":{...}}\n\nShall I?",
    "The tag is <tool_call>\nand JSON follows it.",
];

const FAULTS: &[(&str, &str)] = &[
    (r#"<tool_call>{"name":"nope","arguments":{}}</tool_call>"#, r#"no tool "nope". The tools are"#),
    (r#"<tool_call>{"name":"read","arguments":{"path":"a}}</tool_call>"#, "never ends"),
    (r#"<tool_call>{"name":"read","arguments":{"path":"a"}"#, "closing bracket"),
    (r#"<tool_call>{"name":"read","path":"a"}</tool_call>"#, r#"under "arguments""#),
    (r#"{"name":"read","arguments":{"path":"a" "b"}}"#, "not valid"),
    ("<function=read><parameter=path>a</parameter>", "closing tag"),
    (r#"<tool_call>{"name":"read","arguments":{"path":"C:\data\new"}}</tool_call>"#, "invalid escapes"),
    ("<tool_call></tool_call>", "names no tool"),
];

fn assembly() -> Assembly {
    let parameters = json!({"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}});
    let tool = ToolSpec { name: "read".into(), description: String::new(), parameters };
    let mut assembly = Assembly::new(String::new(), Ui::silent()).expecting([tool].into());
    assembly.restart();
    assembly
}

/// The text, the reasoning and the calls, or the fault.
fn outcome<'a>(deltas: impl IntoIterator<Item = &'a str>) -> Value {
    let mut assembly = assembly();
    deltas.into_iter().for_each(|delta| assembly.text(delta.into()));
    match assembly.finish(&[]) {
        Ok(reply) => {
            let calls: Vec<_> = reply.tool_calls.iter().map(|call| json!([call.name, call.arguments])).collect();
            json!([reply.text, reply.reasoning, calls])
        }
        Err(failure) => json!([assembly.reply.text, failure.class == Class::BadCall, failure.detail]),
    }
}

#[test]
fn every_form_is_a_call_and_shows_nothing() {
    let call = json!(["read", {"path": "7", "limit": 2}]);
    for form in FORMS {
        assert_eq!(outcome([*form]), json!(["", "", [call]]), "{form}");
        assert_eq!(outcome(["```\nx\n```\n", form, "\n", form]), json!(["```\nx\n```\n", "", [call, call]]), "{form}");
    }
    assert_eq!(outcome(["Looking.", FORMS[0], "\nSoon."]), json!(["Looking.Soon.", "", [call]]));
    let begun_in_a_sentence = "I will look: <tool_call>\n{\"name\":\"read\",\"arguments\":{}}\n</tool_call>";
    assert_eq!(outcome(begun_in_a_sentence.split_inclusive(|_| true)), json!(["I will look: ", "", [["read", {}]]]));
    assert_eq!(outcome([" to=functions.read<|channel|>commentary<|message|>{}"]), json!(["", "", [["read", {}]]]));
}

#[test]
fn fault_64_examples_and_ordinary_text_pass_unchanged() {
    let settings =
        [("```xml\n", "\n```"), ("````\n```\n", "\n```\n````"), ("~~~\n\n", ""), ("`", "`"), ("Write ", " so.")];
    let examples = FORMS
        .iter()
        .flat_map(|form| settings.map(|(before, after)| format!("{before}{}{after}", form.replace('\n', ""))));
    let others = [format!("{} is an example.", FORMS[0]), format!("Like this:\n\n    {}", FORMS[0])];
    for text in examples.chain(others).chain(PROSE.iter().map(|text| text.to_string())) {
        assert_eq!(outcome([text.as_str()]), json!([text, "", []]));
    }
}

#[test]
fn values_may_hold_markers() {
    let value = "a</parameter>\n</tool_call>\n";
    for text in [
        format!("<tool_call><function=read><parameter=path>{value}</parameter></function></tool_call>"),
        format!("<tool_call>{{\"name\":\"read\",\"arguments\":{{\"path\":\"{value}\"}}}}</tool_call>"),
    ] {
        assert_eq!(outcome([text.as_str()]), json!(["", "", [["read", {"path": value}]]]));
    }
}

#[test]
fn leading_thoughts_are_reasoning() {
    for text in [
        "\n<think>\nHm <</think>\n\nYes.",
        "[THINK]Hm <[/THINK]Yes.",
        "<|channel|>analysis<|message|>Hm <<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
    ] {
        assert_eq!(outcome(text.split_inclusive(|_| true)), json!(["Yes.", "Hm <", []]));
    }
}

#[test]
fn a_faulty_call_is_explained_unless_the_cap_cut_it() {
    for (text, problem) in FAULTS {
        let outcome = outcome(["Now:\n", text]);
        assert!(
            outcome[0] == "Now:\n" && outcome[1] == true && outcome[2].as_str().unwrap().contains(problem),
            "{outcome}"
        );
        let mut cut = assembly();
        cut.text(text.to_string());
        cut.reply.cut_off = true;
        assert!(cut.finish(&[]).is_ok_and(|reply| reply.tool_calls.is_empty() && reply.text.is_empty()));
    }
}

#[test]
fn only_a_possible_marker_is_held_back() {
    for (text, shown) in [
        ("a\n<tool_c", "a\n"),
        ("a <tool_c", "a "),
        ("a <tool_call>{", "a <tool_call>{"),
        ("a <b", "a <b"),
        ("<di", "<di"),
        ("{\"id", "{\"id"),
        ("<thi", ""),
    ] {
        let mut assembly = assembly();
        assembly.text(text.into());
        assert_eq!((assembly.reply.text.as_str(), assembly.size(), assembly.has_begun()), (shown, text.len(), true));
    }
}

#[test]
fn sloppy_arguments_are_repaired_but_never_completed() {
    for (raw, meant) in [
        (r#"{a: 'it\'s "x"', b: [True, None,],}"#, json!({"a": "it's \"x\"", "b": [true, null]})),
        ("{\"a\": \"x\n\\d\"}", json!({"a": "x\n\\d"})),
        (r#"{"a": "\d\"", "b": "\n"}"#, json!({"a": "\\d\"", "b": "\n"})),
        (r#""{\"a\": 1}""#, json!({"a": 1})),
    ] {
        assert_eq!(arguments(raw.into(), false), meant);
    }
    for raw in
        [r#"{"a": "x"#, r#"{"a": 1"#, r#"{"a": 1} more"#, r#"{"a": "C:\data\new\bin"}"#, "[1]", &"[".repeat(100_000)]
    {
        assert_eq!(arguments(raw.into(), false), raw);
    }
    assert_eq!(arguments("{a: 1}".into(), true), "{a: 1}");
}

#[test]
fn any_split_gives_the_same_result() {
    let glue = ["\n", "\n\n", " ", "```\n", "`", "é.", "<think>", "</think>", "<|channel|>final<|message|>", "<|end|>"];
    let parts: Vec<_> = FORMS.iter().chain(PROSE).chain(FAULTS.iter().map(|fault| &fault.0)).collect();
    let mut random = fastrand::Rng::with_seed(64);
    for _ in 0..1000 {
        let mut text = String::new();
        for _ in 0..random.usize(1..6) {
            let part =
                if random.bool() { glue[random.usize(..glue.len())] } else { parts[random.usize(..parts.len())] };
            text += if random.u8(..5) == 0 { crate::text::head(part, random.usize(..=part.len())) } else { part };
        }
        let rarity = random.u8(1..12);
        let deltas: Vec<_> = text.split_inclusive(|_| random.u8(..rarity) == 0).collect();
        assert_eq!(outcome(deltas), outcome([text.as_str()]), "{text}");
    }
}
