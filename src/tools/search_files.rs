use super::MAX_OUTPUT_BYTES;
use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Cannot, Error, Result};
use crate::gate::Effect;
use crate::workspace::walk::{FirstByPath, Glob, walker};
use crate::workspace::{MAX_FILE_BYTES, Workspace};
use crate::{store, text};
use futures_util::future::BoxFuture;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::WalkState;
use parking_lot::Mutex;
use serde::Deserialize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const TOOL: Tool = Tool {
    name: "search_files",
    aliases: &["Grep"],
    verb: "search",
    description: "Search file contents with a regular expression. Case matters only if it has a capital.",
    arguments: r#"{"pattern":{"type":"string"},"path":{"type":"string"},"glob":{"type":"string"}}"#,
    required: &["pattern"],
    direct: true,
    parse: Tool::parser::<Search>,
};

const MAX_MATCHES: usize = 200;
const MAX_LINE_BYTES: usize = 300;

#[derive(Deserialize)]
struct Search {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

impl Action for Search {
    fn subject(&self) -> String {
        let places: Vec<_> = [&self.path, &self.glob].into_iter().flatten().map(String::as_str).collect();
        if places.is_empty() { self.pattern.clone() } else { format!("{} in {}", self.pattern, places.join(" ")) }
    }

    fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(workspace.resolve(self.path.as_deref().unwrap_or("."))?)])
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        cx.blocking(move |cx| self.search(cx))
    }
}

/// What one file gave.
#[derive(Default)]
struct Hits {
    lines: Vec<(u64, Vec<u8>)>,
    found: usize,
    needs_decoding: bool,
    is_unread: bool,
}

impl Search {
    /// A file is decoded only where its bytes would give the wrong answer.
    fn search_file(&self, searcher: &mut Searcher, matcher: &RegexMatcher, path: &Path) -> Hits {
        let mut scan = |decoded: Option<&str>| {
            let mut hits = Hits::default();
            let sink = sinks::Bytes(|number, line| {
                hits.found += 1;
                if hits.found <= MAX_MATCHES {
                    hits.needs_decoding |= std::str::from_utf8(line).is_err();
                    hits.lines.push((number, around_match(matcher, line)));
                }
                Ok(true)
            });
            let result = match decoded {
                Some(text) => searcher.search_slice(matcher, text.as_bytes(), sink),
                None => searcher.search_path(matcher, path, sink),
            };
            Hits { is_unread: result.is_err(), ..hits }
        };
        let raw = match self.pattern.is_ascii().then(|| scan(None)) {
            Some(hits) if !hits.needs_decoding => return hits,
            raw => raw,
        };
        match store::read_real(path, MAX_FILE_BYTES) {
            Ok(bytes) if !text::is_binary(&bytes) => scan(Some(&text::decode(&bytes))),
            _ => raw.unwrap_or_else(|| scan(None)),
        }
    }

    /// A pattern such as `main(` is meant as plain text, and the second value says so.
    fn matcher(&self) -> Result<(RegexMatcher, bool)> {
        let mut builder = RegexMatcherBuilder::new();
        builder.case_smart(true).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        builder.build(&self.pattern).map(|matcher| (matcher, false)).or_else(|error| {
            let is_syntax = matches!(error.kind(), grep_regex::ErrorKind::Regex(_));
            let literal = builder.fixed_strings(true).build(&self.pattern).ok().filter(|_| is_syntax);
            literal.map(|matcher| (matcher, true)).ok_or_else(|| {
                Error::failure(format!("The pattern cannot be used: {error}."))
                    .hint("A pattern matches within one line.")
            })
        })
    }

    fn search(&self, cx: &Context) -> Result<Output> {
        let (top, workspace) = (cx.target(), &cx.run.workspace);
        top.metadata().cannot("search", workspace.show(top))?;
        let ((matcher, is_literal), glob) = (self.matcher()?, Glob::new(self.glob.as_deref(), [top, &workspace.cwd])?);
        let (files, matches, unread) =
            (Mutex::new(FirstByPath::new(MAX_MATCHES)), AtomicUsize::new(0), AtomicUsize::new(0));
        let (may_read, skipped) = (cx.run.gate.may_read(), AtomicUsize::new(0));
        walker(top).build_parallel().run(|| {
            let mut searcher = SearcherBuilder::new();
            let mut searcher =
                searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_FILE_BYTES as usize)).build();
            let (matcher, glob, files, matches, unread) = (matcher.clone(), &glob, &files, &matches, &unread);
            let (may_read, skipped) = (&may_read, &skipped);
            Box::new(move |entry| {
                let Some(entry) = entry
                    .ok()
                    .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()) && glob.admits(entry.path()))
                else {
                    return WalkState::Continue;
                };
                // A file that is searched by name has been through the gate itself.
                if entry.depth() > 0 && !may_read(entry.path()) {
                    skipped.fetch_add(1, Relaxed);
                    return WalkState::Continue;
                }
                let Hits { lines, found, is_unread, .. } = self.search_file(&mut searcher, &matcher, entry.path());
                unread.fetch_add(usize::from(is_unread), Relaxed);
                if found > 0 {
                    matches.fetch_add(found, Relaxed);
                    files.lock().add((), entry.path(), lines);
                }
                if cx.run.cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
            })
        });
        let (files, matches) = (files.into_inner(), matches.into_inner());
        let all = files.kept.iter().flat_map(|((_, path), lines)| {
            let path = workspace.show(path);
            lines.iter().map(move |(number, line)| format!("{path}:{number}:{}", String::from_utf8_lossy(line)))
        });
        let mut size = 0;
        let fits = |line: &String| {
            size += line.len();
            size <= MAX_OUTPUT_BYTES
        };
        let mut lines: Vec<_> = all.take(MAX_MATCHES).take_while(fits).collect();
        let summary = format!("{} in {}", text::count(matches, "match"), text::count(files.total, "file"));
        match lines.len() {
            0 => lines.push("No matches. Ignored and binary files were not searched.".into()),
            shown if shown < matches => {
                lines.push(format!("[The first {shown} of {summary}. Narrow it with path or glob.]"))
            }
            _ => {}
        }
        lines.extend(
            is_literal
                .then(|| "[The pattern is not a valid regular expression, so it was taken as plain text.]".into()),
        );
        if let skipped @ 1.. = skipped.into_inner() {
            lines.push(format!(
                "[Not searched: {} that may hold secrets or that a rule protects.]",
                text::count(skipped, "file")
            ));
        }
        if let unread @ 1.. = unread.into_inner() {
            lines.push(format!("[{} could not be read.]", text::count(unread, "file")));
        }
        Ok(Output::new(lines.join("\n"), if matches == 0 { "no matches".into() } else { summary }))
    }
}

/// A long line is shown from a little before its match.
fn around_match(matcher: &RegexMatcher, line: &[u8]) -> Vec<u8> {
    let line = line.trim_ascii_end();
    if line.len() <= MAX_LINE_BYTES {
        return line.to_vec();
    }
    let start = matcher.find(line).ok().flatten().map_or(0, |found| found.start().saturating_sub(MAX_LINE_BYTES / 3));
    let part = String::from_utf8_lossy(&line[start..line.len().min(start + MAX_LINE_BYTES)]);
    format!("{}{} [line cut]", if start > 0 { "..." } else { "" }, part.trim_matches('\u{fffd}')).into()
}
