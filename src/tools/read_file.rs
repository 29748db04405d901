use super::MAX_OUTPUT_BYTES;
use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::text;
use crate::workspace::{TextFile, Workspace, read_image};
use futures_util::future::BoxFuture;
use serde::Deserialize;
use std::fmt::Write;

pub const TOOL: Tool = Tool {
    name: "read_file",
    aliases: &["Read"],
    verb: "read",
    description: "Read a text file or an image. Each line comes after its number and a |, which are not part of the file.",
    arguments: r#"{"path":{"type":"string"},"offset":{"type":"integer","description":"First line, from 1"},"limit":{"type":"integer","description":"How many lines"}}"#,
    required: &["path"],
    direct: true,
    parse: Tool::parser::<Read>,
};

const MAX_LINES: usize = 2000;

#[derive(Deserialize)]
struct Read {
    #[serde(alias = "file_path")]
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Action for Read {
    fn subject(&self) -> String {
        self.path.clone()
    }

    fn effects(&self, workspace: &Workspace) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(workspace.resolve(&self.path)?)])
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        cx.blocking(move |cx| match read_image(cx.target(), &self.path) {
            Some(image) => Ok(Output {
                images: vec![image?],
                ..Output::new(format!("The image {} is attached.", self.path), "image")
            }),
            None => self.page(&TextFile::read(cx.target(), &self.path)?),
        })
    }
}

impl Read {
    fn page(&self, file: &TextFile) -> Result<Output> {
        let (total, first) = (file.line_count(), self.offset.unwrap_or(1).saturating_sub(1));
        if total == 0 {
            return Ok(Output { view: Some(file.view(0..0)), ..Output::new("(The file is empty.)", "empty") });
        } else if first >= total {
            return Err(Error::failure(format!("{} has only {}.", self.path, text::count(total, "line"))));
        }
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(MAX_LINES).min(MAX_LINES);
        let (mut out, mut next, mut seen) = (String::new(), first, first);
        for line in file.text.lines().skip(first).take(limit) {
            if out.len() + line.len() > MAX_OUTPUT_BYTES && next > first {
                break;
            }
            next += 1;
            let shown = text::head(line, MAX_OUTPUT_BYTES);
            let _ = writeln!(out, "{next}|{shown}");
            if shown.len() < line.len() {
                let rest = text::byte_size((line.len() - shown.len()) as u64);
                let _ = writeln!(
                    out,
                    "[Line {next} is cut: {rest} more. Use search_files, or cut -b through run_command.]"
                );
                break;
            }
            seen = next;
        }
        if next < total {
            let _ = write!(out, "[Lines {}-{next} of {total}. For more, read with offset {}.]", first + 1, next + 1);
        }
        let summary = if next - first == total {
            text::count(total, "line")
        } else {
            format!("lines {}-{next} of {total}", first + 1)
        };
        Ok(Output { view: Some(file.view(first..seen)), ..Output::new(out, summary) })
    }
}
