//! telex on a real pseudo-terminal, seen through a terminal emulator.

use super::Project;
use parking_lot::Mutex;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

struct Display {
    emulator: vt100::Parser,
    raw: Vec<u8>,
    keys: Box<dyn Write + Send>,
}

pub struct Terminal {
    display: Arc<Mutex<Display>>,
    child: Box<dyn Child + Send + Sync>,
    pty: Box<dyn MasterPty + Send>,
}

const CURSOR_QUERY: &[u8] = b"\x1b[6n";

impl Terminal {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        Self::sized(project, args, 100)
    }

    pub fn sized(project: &Project, args: &[&str], cols: u16) -> Self {
        Self::program(project, env!("CARGO_BIN_EXE_telex"), args, cols)
    }

    pub fn program(project: &Project, program: &str, args: &[&str], cols: u16) -> Self {
        let pair = portable_pty::native_pty_system().openpty(PtySize { rows: 30, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.env_clear();
        project.env.iter().for_each(|(name, value)| command.env(name, value));
        command.args(args);
        command.cwd(&project.dir);
        let child = pair.slave.spawn_command(command).unwrap();
        let (emulator, keys) = (
            vt100::Parser::new(30.try_into().unwrap(), cols.try_into().unwrap(), 5000),
            pair.master.take_writer().unwrap(),
        );
        let display = Arc::new(Mutex::new(Display { emulator, raw: Vec::new(), keys }));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), display.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut display = shared.lock();
                for part in buffer[..length].split_inclusive(|byte| *byte == b'n') {
                    display.raw.extend_from_slice(part);
                    display.emulator.process(part);
                    if display.raw.ends_with(CURSOR_QUERY) {
                        let (row, column) = display.emulator.screen().cursor_position();
                        let _ = display.keys.write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes());
                    }
                }
            }
        });
        Self { display, child, pty: pair.master }
    }

    pub fn send(&self, keys: &str) -> &Self {
        self.display.lock().keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.send(&format!("{line}\r"))
    }

    /// Scrollback and screen, with rows that the terminal wrapped joined again.
    pub fn text(&self) -> String {
        let mut display = self.display.lock();
        let screen = display.emulator.screen_mut();
        let (width, mut text) = (screen.size().1.get(), String::new());
        screen.set_scrollback(usize::MAX);
        for offset in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(offset);
            text += &screen.rows(0, width).next().unwrap();
            text += if screen.row_wrapped(0) { "" } else { "\n" };
        }
        screen.set_scrollback(0);
        (text + &screen.contents()).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    }

    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.display.lock().raw).into_owned()
    }

    #[track_caller]
    pub fn until(&self, what: &str, shows: impl Fn(&str) -> bool) -> &Self {
        let began = Instant::now();
        while !shows(&self.text()) {
            assert!(began.elapsed() < Duration::from_secs(15), "never saw {what:?} in:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
        self
    }

    #[track_caller]
    pub fn see(&self, part: &str) -> &Self {
        self.until(part, |text| text.contains(part))
    }

    /// Waits until telex reads key by key, so that nothing typed is handled by the terminal itself.
    pub fn await_raw_mode(&self) -> &Self {
        super::eventually("raw mode", || !self.is_cooked());
        self
    }

    /// Waits for the idle prompt, with nothing running.
    #[track_caller]
    pub fn idle(&self) -> &Self {
        let last_rows = |text: &str| text.trim_end().lines().rev().take(2).collect::<String>();
        self.until("the idle prompt", |text| {
            last_rows(text).contains("/ commands") || text.trim_end().ends_with("you:")
        })
    }

    /// The cursor's row, and its column.
    pub fn cursor(&self) -> (String, u16) {
        let display = self.display.lock();
        let screen = display.emulator.screen();
        let (row, column) = screen.cursor_position();
        (screen.rows(0, screen.size().1.get()).nth(row.into()).unwrap().trim_end().into(), column)
    }

    pub fn resize(&self, cols: u16) {
        self.display.lock().emulator.screen_mut().set_size(30.try_into().unwrap(), cols.try_into().unwrap());
        self.pty.resize(PtySize { rows: 30, cols, ..PtySize::default() }).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        super::eventually("the terminal is restored", || {
            let display = self.display.lock();
            self.is_cooked() && !display.emulator.screen().hide_cursor() && !display.emulator.screen().bracketed_paste()
        });
    }

    pub fn is_cooked(&self) -> bool {
        let flags = self.pty.get_termios().unwrap().local_flags.bits();
        flags & libc::ICANON != 0 && flags & libc::ECHO != 0
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        let began = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return status.exit_code();
            }
            assert!(began.elapsed() < Duration::from_secs(15), "still running:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let (Ok(None), Some(pid)) = (self.child.try_wait(), self.child.process_id()) {
            super::signal(pid, rustix::process::Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
