//! Where in a Markdown text the next byte falls: in code, in a sentence, or where a block may start.

/// This much indentation makes a line code.
const CODE_INDENT: usize = 4;

#[derive(Default)]
pub struct Position {
    previous: u8,
    indent: usize,
    line_has_text: bool,
    line_is_code: bool,
    /// The backticks or tildes just read.
    run: usize,
    run_starts_line: bool,
    fence: Option<Fence>,
    /// How many backticks opened the inline code.
    inline: usize,
}

struct Fence {
    mark: u8,
    length: usize,
    is_first_line: bool,
    /// The line so far would close it.
    is_closing: bool,
}

impl Position {
    #[inline(always)]
    pub fn advance(&mut self, byte: u8) {
        if self.run > 0 && byte != self.previous {
            self.end_run();
        }
        match byte {
            b'\n' => self.end_line(),
            b' ' | b'\r' => self.indent += 1,
            b'\t' => self.indent += CODE_INDENT,
            _ => {
                if matches!(byte, b'`' | b'~') {
                    self.run_starts_line = !self.line_has_text || (self.run > 0 && self.run_starts_line);
                    self.run += 1;
                }
                if let Some(fence) = &mut self.fence {
                    fence.is_closing = false;
                }
                if !self.line_has_text {
                    self.line_is_code = self.indent >= CODE_INDENT;
                }
                self.line_has_text = true;
            }
        }
        self.previous = byte;
    }

    fn end_run(&mut self) {
        let (mark, length) = (self.previous, std::mem::take(&mut self.run));
        match &mut self.fence {
            Some(fence) if fence.is_first_line && mark == b'`' && fence.mark == mark => self.fence = None,
            Some(fence) => fence.is_closing = self.run_starts_line && mark == fence.mark && length >= fence.length,
            None if mark == b'`' && self.inline == length => self.inline = 0,
            None if self.run_starts_line && length >= 3 => {
                (self.fence, self.inline) = (Some(Fence { mark, length, is_first_line: true, is_closing: false }), 0);
            }
            None if mark == b'`' && self.inline == 0 => self.inline = length,
            None => {}
        }
    }

    fn end_line(&mut self) {
        self.fence =
            self.fence.take().filter(|fence| !fence.is_closing).map(|fence| Fence { is_first_line: false, ..fence });
        // A stray backtick ends with its paragraph. Three are a fence that began in mid-line.
        if !self.line_has_text && self.inline < 3 {
            self.inline = 0;
        }
        (self.indent, self.line_has_text) = (0, false);
    }

    /// At the start of a line, or hard against the end of a sentence, where models put a call and writers put a space.
    pub fn may_start_block(&self) -> bool {
        // The last bytes of 。 and of ：.
        let follows_sentence = matches!(self.previous, b'.' | b':' | b'!' | b'?' | 0x82 | 0x9a);
        self.fence.is_none()
            && self.inline == 0
            && if self.line_has_text { follows_sentence } else { self.indent < CODE_INDENT }
    }

    pub fn is_in_sentence(&self) -> bool {
        self.line_has_text && !self.line_is_code && self.fence.is_none() && self.inline == 0 && self.run == 0
    }

    pub fn is_at_margin(&self) -> bool {
        !self.line_has_text && self.indent == 0
    }
}
