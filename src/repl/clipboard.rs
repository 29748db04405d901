//! The user's clipboard, through the platform's programs or through the terminal.

use crate::config::Env;
use crate::error::{Error, Result};
use crate::text;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rustix::process::{Pid, Signal, kill_process_group};
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

const MAX_IMAGE_BYTES: usize = crate::workspace::MAX_IMAGE_BYTES as usize;
/// Room for the largest image in hexadecimal.
const MAX_OUTPUT_BYTES: usize = 2 * MAX_IMAGE_BYTES + 64;
/// Many terminals silently drop a longer OSC 52.
const SAFE_SEQUENCE_BYTES: usize = 100_000;
const COPY_PATIENCE: Duration = Duration::from_secs(2);
/// PowerShell takes seconds to start.
const PASTE_PATIENCE: Duration = Duration::from_secs(8);

/// Turns bytes into what a program takes, or what it gives into bytes.
type Convert = fn(&[u8]) -> Vec<u8>;

struct Program {
    name: &'static str,
    arguments: &'static [&'static str],
    /// The variable without which it has nothing to talk to.
    needs: Option<&'static str>,
    convert: Convert,
}

const COPIERS: [Program; 5] = [
    Program::new("pbcopy", &[]),
    Program::new("wl-copy", &["--type", "text/plain;charset=utf-8"]).needs("WAYLAND_DISPLAY"),
    Program::new("xclip", &["-selection", "clipboard", "-in"]).needs("DISPLAY"),
    Program::new("xsel", &["--clipboard", "--input"]).needs("DISPLAY"),
    Program::new("clip.exe", &[]).converts(for_windows),
];

/// By default tmux ignores OSC 52 from programs, but it sends its own.
const TMUX: Program = Program::new("tmux", &["load-buffer", "-w", "-"]).needs("TMUX");

const IMAGE_READERS: [Program; 5] = [
    Program::new("wl-paste", &["--no-newline", "--type", "image/png"]).needs("WAYLAND_DISPLAY"),
    Program::new("xclip", &["-selection", "clipboard", "-target", "image/png", "-out"]).needs("DISPLAY"),
    Program::new("pngpaste", &["-"]),
    Program::new("osascript", &["-e", "the clipboard as «class PNGf»"]).converts(from_apple_data),
    Program::new("powershell.exe", &["-NoProfile", "-NonInteractive", "-STA", "-Command", WINDOWS_IMAGE_SCRIPT])
        .converts(|output| BASE64.decode(output.trim_ascii()).unwrap_or_default()),
];

const WINDOWS_IMAGE_SCRIPT: &str = "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; \
    $image = [Windows.Forms.Clipboard]::GetImage(); if ($image) { $png = New-Object IO.MemoryStream; \
    $image.Save($png, [Drawing.Imaging.ImageFormat]::Png); [Convert]::ToBase64String($png.ToArray()) }";

#[derive(Debug)]
pub struct Copied {
    /// What to write to the terminal. It may be empty.
    pub sequence: String,
    pub message: String,
}

pub fn copy(text: &str, env: &Env) -> Result<Copied> {
    if text.is_empty() {
        return Err(Error::failure("There is nothing to copy."));
    }
    let done = |message: &str| Ok(Copied { sequence: String::new(), message: message.into() });
    if !is_remote(env) && COPIERS.iter().any(|program| program.takes(text, env)) {
        return done("Copied to the clipboard.");
    } else if TMUX.takes(text, env) {
        return done("Copied to tmux's buffer, and to the clipboard if your terminal allows it.");
    } else if env.is_dumb_terminal() {
        let hint = if is_remote(env) {
            "Select the text by hand, or connect from a terminal that supports OSC 52."
        } else {
            "On a desktop, install wl-clipboard, xclip or xsel. Otherwise select the text by hand."
        };
        return Err(
            Error::failure("Cannot copy: no clipboard program worked, and this terminal cannot copy.").hint(hint)
        );
    }
    let mut sequence = format!("\x1b]52;c;{}\x07", BASE64.encode(text));
    let message = if sequence.len() > SAFE_SEQUENCE_BYTES {
        "Asked your terminal to copy it, but many refuse a text this long."
    } else {
        "Asked your terminal to copy it. If nothing arrives, allow clipboard access (OSC 52) in its settings."
    };
    if env.get("TMUX").is_some() {
        // Which of the two gets out depends on tmux's settings.
        sequence += &through_tmux(&sequence);
    }
    Ok(Copied { sequence, message: message.into() })
}

/// The clipboard's image, as a PNG file's bytes.
pub fn image(env: &Env) -> Result<Vec<u8>> {
    const INSTEAD: &str = "save the image and mention it as @file.png.";
    if is_remote(env) {
        return Err(Error::failure("Your clipboard's image cannot be read over SSH.")
            .hint("Copy the file to this computer, for example with scp, and mention it as @file.png."));
    }
    let mut error = Error::failure("Found no program that can read an image from the clipboard.")
        .hint(format!("On a desktop, install wl-clipboard or xclip. Or {INSTEAD}"));
    for (program, command) in IMAGE_READERS.iter().filter_map(|program| Some((program, program.command(env)?))) {
        let output = match output_of(command) {
            Err(Failure::TimedOut) => {
                return Err(Error::failure(format!("{} did not answer in time.", program.name))
                    .hint(format!("Try again, or {INSTEAD}")));
            }
            output => output.unwrap_or_default(),
        };
        let png = (program.convert)(&output);
        if output.len() > MAX_OUTPUT_BYTES || png.len() > MAX_IMAGE_BYTES {
            let limit = text::byte_size(MAX_IMAGE_BYTES as u64);
            return Err(Error::failure(format!("The clipboard's image is larger than the limit of {limit}."))
                .hint("Crop it or scale it down."));
        } else if png.starts_with(b"\x89PNG") {
            return Ok(png);
        }
        error = Error::failure("There is no image in the clipboard.").hint(format!("Copy one first, or {INSTEAD}"));
    }
    Err(error)
}

/// The user's desktop is on another computer.
pub(super) fn is_remote(env: &Env) -> bool {
    env.get("SSH_CONNECTION").or(env.get("SSH_TTY")).is_some()
}

/// Asks tmux to hand a sequence to the terminal outside it.
pub(super) fn through_tmux(sequence: &str) -> String {
    format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b"))
}

/// `clip.exe` reads anything but marked UTF-16 in the console's code page.
fn for_windows(utf8: &[u8]) -> Vec<u8> {
    if utf8.is_ascii() {
        return utf8.into();
    }
    format!("\u{feff}{}", String::from_utf8_lossy(utf8)).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// AppleScript prints bytes as `«data PNGf89504E47»`.
fn from_apple_data(output: &[u8]) -> Vec<u8> {
    let hex = memchr::memmem::find(output, b"PNGf").map_or(&[][..], |start| &output[start + 4..]);
    hex.chunks_exact(2).map_while(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

impl Program {
    const fn new(name: &'static str, arguments: &'static [&'static str]) -> Self {
        Self { name, arguments, needs: None, convert: <[u8]>::to_vec }
    }

    const fn needs(self, variable: &'static str) -> Self {
        Self { needs: Some(variable), ..self }
    }

    const fn converts(self, convert: Convert) -> Self {
        Self { convert, ..self }
    }

    /// `None` if it is not installed or has nothing to talk to.
    fn command(&self, env: &Env) -> Option<Command> {
        self.needs.map_or(Some(""), |variable| env.get(variable))?;
        // A relative folder in PATH would let a project supply the program.
        let folders = env.get("PATH")?.split(':').map(Path::new).filter(|folder| folder.is_absolute());
        let is_runnable = |path: &Path| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
        let mut command = Command::new(folders.map(|folder| folder.join(self.name)).find(|path| is_runnable(path))?);
        // In its own group, a program that stays to serve the clipboard survives Ctrl+C.
        command.args(self.arguments).env_clear().envs(env.iter()).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if cfg!(target_os = "macos") {
            // pbcopy takes its encoding from the locale.
            command.env("LC_ALL", "en_US.UTF-8");
        }
        Some(command)
    }

    fn takes(&self, text: &str, env: &Env) -> bool {
        let Some(Ok(mut child)) = self.command(env).map(|mut command| command.stdin(Stdio::piped()).spawn()) else {
            return false;
        };
        let (stdin, input) = (child.stdin.take(), (self.convert)(text.as_bytes()));
        // The write blocks for as long as the program does not read.
        std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        finish(child, Instant::now() + COPY_PATIENCE).is_ok()
    }
}

#[derive(Debug, PartialEq)]
enum Failure {
    Failed,
    TimedOut,
}

/// What a program prints, cut just past [`MAX_OUTPUT_BYTES`].
fn output_of(mut command: Command) -> Result<Vec<u8>, Failure> {
    let mut child = command.stdout(Stdio::piped()).spawn().map_err(|_| Failure::Failed)?;
    let deadline = Instant::now() + PASTE_PATIENCE;
    let (stdout, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
    std::thread::spawn(move || {
        let mut output = Vec::new();
        let _ = stdout.map(|stdout| stdout.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut output));
        sender.send(output)
    });
    let output = receiver.recv_timeout(PASTE_PATIENCE).map_err(|_| Failure::TimedOut);
    if output.as_ref().is_ok_and(|output| output.len() <= MAX_OUTPUT_BYTES) {
        finish(child, deadline)?;
    } else {
        end(child);
    }
    output
}

/// Waits for the program itself, and not for what it leaves in the background.
fn finish(mut child: Child, deadline: Instant) -> Result<(), Failure> {
    loop {
        match child.try_wait().map_err(|_| Failure::Failed)? {
            Some(status) => return if status.success() { Ok(()) } else { Err(Failure::Failed) },
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(2)),
            None => {
                end(child);
                return Err(Failure::TimedOut);
            }
        }
    }
}

fn end(mut child: Child) {
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.wait();
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use tempfile::TempDir;

    const X11: (&str, &str) = ("DISPLAY", "fake");
    const SSH: (&str, &str) = ("SSH_CONNECTION", "fake");
    const RECORD: &str = r#"/bin/cat > "$0.input"; echo "$@" > "$0.arguments""#;

    /// A folder of fake programs, which is the whole PATH.
    struct Programs(TempDir);

    impl Programs {
        fn new(scripts: &[(&str, &str)]) -> Self {
            let folder = TempDir::new().unwrap();
            for (name, script) in scripts {
                // Written here, the file could still be open in another test's fork, and so refuse to run.
                let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && /bin/chmod +x "$0""#;
                let status =
                    Command::new("/bin/sh").args(["-c", write]).arg(folder.path().join(name)).arg(script).status();
                assert!(status.unwrap().success());
            }
            Self(folder)
        }

        fn env(&self, variables: &[(&str, &str)]) -> Env {
            [("PATH", self.0.path().to_str().unwrap()), ("TERM", "xterm")].iter().chain(variables).copied().collect()
        }

        fn file(&self, name: &str) -> Vec<u8> {
            fs::read(self.0.path().join(name)).unwrap_or_default()
        }
    }

    #[test]
    fn the_first_program_that_works_gets_the_text_exactly() {
        let programs = Programs::new(&[("wl-copy", RECORD), ("xclip", "exit 1"), ("xsel", RECORD)]);
        let text = "$(x) 'é'\n".repeat(50_000);
        let copied = copy(&text, &programs.env(&[X11])).unwrap();
        assert_eq!((copied.sequence.as_str(), copied.message.as_str()), ("", "Copied to the clipboard."));
        assert!(programs.file("xsel.input") == text.as_bytes() && programs.file("wl-copy.input").is_empty());
    }

    #[test]
    fn windows_gets_utf_16() {
        let programs = Programs::new(&[("clip.exe", RECORD)]);
        copy("é", &programs.env(&[])).unwrap();
        assert_eq!(programs.file("clip.exe.input"), b"\xff\xfe\xe9\0");
    }

    #[test]
    fn a_program_may_stay_in_the_background() {
        let stay = r#"/bin/cat; while [ -e "$0" ]; do /bin/sleep 0.1; done &"#;
        assert_eq!(copy("hi", &Programs::new(&[("xclip", stay)]).env(&[X11])).unwrap().sequence, "");
    }

    #[test]
    fn the_terminal_copies_over_ssh_and_when_the_program_fails_or_hangs() {
        for (script, variables) in [(RECORD, &[X11, SSH][..]), ("exit 1", &[X11]), ("/bin/sleep 600", &[X11])] {
            let programs = Programs::new(&[("xclip", script)]);
            assert_eq!(copy("hi", &programs.env(variables)).unwrap().sequence, "\x1b]52;c;aGk=\x07");
            assert!(programs.file("xclip.input").is_empty());
        }
    }

    #[test]
    fn tmux_is_asked_to_copy() {
        let (programs, variables) = (Programs::new(&[("tmux", RECORD)]), [SSH, ("TMUX", "fake")]);
        assert_eq!(copy("hi", &programs.env(&variables)).unwrap().sequence, "");
        assert_eq!([programs.file("tmux.arguments"), programs.file("tmux.input")].concat(), b"load-buffer -w -\nhi");
        let without = copy("hi", &Programs::new(&[]).env(&variables)).unwrap();
        assert_eq!(without.sequence, "\x1b]52;c;aGk=\x07\x1bPtmux;\x1b\x1b]52;c;aGk=\x07\x1b\\");
    }

    #[test]
    fn a_dumb_terminal_gets_an_error_in_place_of_a_sequence() {
        let error = copy("hi", &Programs::new(&[]).env(&[("TERM", "dumb")])).unwrap_err();
        assert!(error.hint.unwrap().contains("xclip"));
    }

    #[test]
    fn each_program_s_output_becomes_the_image() {
        let raw = r"printf '\211PNG\n'";
        let encoded = [("osascript", "echo '«data PNGf89504E470A»'"), ("powershell.exe", r"printf 'iVBORwo=\r\n'")];
        for reader in [("wl-paste", raw), ("xclip", raw), ("pngpaste", raw)].into_iter().chain(encoded) {
            let programs = Programs::new(&[reader]);
            assert_eq!(image(&programs.env(&[X11, ("WAYLAND_DISPLAY", "fake")])).unwrap(), b"\x89PNG\n", "{reader:?}");
        }
    }

    #[test]
    fn a_missing_image_is_explained() {
        for (script, variables, cause) in [
            ("exit 1", &[X11][..], "no image"),
            ("echo text", &[X11], "no image"),
            ("exec /bin/cat /dev/zero", &[X11], "limit of 4 MB"),
            ("", &[], "no program"),
            ("", &[X11, SSH], "@file.png"),
        ] {
            let error = image(&Programs::new(&[("xclip", script)]).env(variables)).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
