//! A text file as the model sees it, and the way back from that text to the file's own bytes.

use crate::error::{Cannot, Error, Result};
use crate::protocol::{FileView, Image};
use crate::{store, text};
use base64::Engine;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub const MAX_FILE_BYTES: u64 = 64 << 20;
pub const MAX_IMAGE_BYTES: u64 = 4 << 20;

pub struct TextFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// With no byte-order mark, and every CRLF as LF.
    pub text: String,
    encoding: &'static Encoding,
    bom: usize,
    /// The offsets in `text` of the line ends that are CRLF in the file.
    crlf: Vec<usize>,
}

/// Text to put in place of a part of [`TextFile::text`].
#[derive(Debug, PartialEq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl TextFile {
    /// `path` is a real one, and `shown` is the file's name in errors.
    pub fn read(path: &Path, shown: &str) -> Result<Self> {
        let bytes = store::read_real(path, MAX_FILE_BYTES).map_err(|cause| {
            let error = Error::io("read", shown, &cause);
            match cause.kind() {
                std::io::ErrorKind::IsADirectory => error.hint("Use list_files."),
                std::io::ErrorKind::FileTooLarge => error.hint("Use search_files, or sed through run_command."),
                std::io::ErrorKind::NotFound => error.hint(similar_name(path)),
                _ => error,
            }
        })?;
        if text::is_binary(&bytes) {
            return Err(Error::failure(format!("{shown} is a binary file ({}).", text::byte_size(bytes.len() as u64))));
        }
        Ok(Self::new(path, bytes))
    }

    pub fn new(path: &Path, bytes: Vec<u8>) -> Self {
        let (encoding, bom) = text::encoding_of(&bytes);
        Self::with_encoding(path, bytes, encoding, bom)
    }

    fn with_encoding(path: &Path, bytes: Vec<u8>, encoding: &'static Encoding, bom: usize) -> Self {
        let decoded = encoding.decode_without_bom_handling(&bytes[bom..]).0;
        let ends = memchr::memmem::find_iter(decoded.as_bytes(), "\r\n");
        let crlf: Vec<_> = ends.enumerate().map(|(earlier, offset)| offset - earlier).collect();
        let text = if crlf.is_empty() { decoded.into_owned() } else { decoded.replace("\r\n", "\n") };
        Self { path: path.into(), bytes, text, encoding, bom, crlf }
    }

    pub fn hash(&self) -> String {
        hash(&self.bytes)
    }

    pub fn line_count(&self) -> usize {
        let ends = memchr::memchr_iter(b'\n', self.text.as_bytes()).count();
        ends + usize::from(!self.text.is_empty() && !self.text.ends_with('\n'))
    }

    pub fn view(&self, lines: Range<usize>) -> FileView {
        FileView {
            path: self.path.clone(),
            hash: self.hash(),
            lines: (lines.start, lines.end),
            total: self.line_count(),
        }
    }

    /// The file after `splices`, which are in order. Every byte outside them is kept.
    pub fn splice(&self, splices: &[Splice]) -> Result<Self> {
        let (mut bytes, mut expected) = (Vec::with_capacity(self.bytes.len()), String::with_capacity(self.text.len()));
        let (mut offsets, mut kept_byte, mut kept_text) = (Offsets::new(self), 0, 0);
        for splice in splices {
            let Range { start, end } = splice.range;
            bytes.extend_from_slice(&self.bytes[kept_byte..offsets.byte_at(start)]);
            let uses_crlf = splice.text.contains('\n') && self.uses_crlf_at(start);
            bytes.extend(self.encode(&if uses_crlf {
                splice.text.replace('\n', "\r\n")
            } else {
                splice.text.clone()
            })?);
            expected.extend([text::between(&self.text, kept_text, start), &splice.text]);
            (kept_byte, kept_text) = (offsets.byte_at(end), end);
        }
        bytes.extend_from_slice(&self.bytes[kept_byte..]);
        expected += text::between(&self.text, kept_text, self.text.len());
        let edited = Self::with_encoding(&self.path, bytes, self.encoding, self.bom);
        if edited.text != expected && edited.text != expected.replace("\r\n", "\n") {
            return Err(Error::failure(format!(
                "This file's encoding, {}, cannot hold that edit exactly.",
                self.encoding.name()
            )));
        }
        Ok(edited)
    }

    /// The ending of the line that holds `offset`, or else of the file's last whole line.
    fn uses_crlf_at(&self, offset: usize) -> bool {
        let bytes = self.text.as_bytes();
        !self.crlf.is_empty()
            && memchr::memchr(b'\n', &bytes[offset..])
                .map(|distance| offset + distance)
                .or_else(|| memchr::memrchr(b'\n', bytes))
                .is_some_and(|end| self.crlf.binary_search(&end).is_ok())
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>> {
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let order = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(order).collect());
        }
        let (bytes, _, lossy) = self.encoding.encode(text);
        let unfit = || text.chars().find(|c| self.encoding.encode(&c.to_string()).2);
        match lossy.then(unfit).flatten() {
            None => Ok(bytes.into_owned()),
            Some(c) => Err(Error::failure(format!("This file is in {}, which has no \"{c}\".", self.encoding.name()))
                .hint("Nothing was changed. Use another character or an escape sequence.")),
        }
    }

    pub fn save(&self, shown: &str) -> Result<()> {
        let folder = std::fs::create_dir_all(self.path.parent().unwrap_or(&self.path));
        let pinned = folder.and_then(|()| store::Pinned::new(&self.path));
        pinned.and_then(|pinned| store::replace(&pinned.path, &self.bytes, store::ORDINARY)).cannot("write", shown)
    }
}

pub(super) fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes))
}

/// Turns rising offsets in the text into offsets in the file.
///
/// It decodes again in place of encoding the text before the offset, because decoding cannot
/// always be reversed: some characters have two codes, and damaged bytes have none.
struct Offsets<'a> {
    file: &'a TextFile,
    /// `None` for UTF-8, where the bytes are the text unless they are damaged.
    decoder: Option<encoding_rs::Decoder>,
    read: usize,
    written: usize,
}

impl<'a> Offsets<'a> {
    fn new(file: &'a TextFile) -> Self {
        Self {
            file,
            decoder: (file.encoding != UTF_8).then(|| file.encoding.new_decoder_without_bom_handling()),
            read: file.bom,
            written: 0,
        }
    }

    fn byte_at(&mut self, offset: usize) -> usize {
        let target = offset + self.file.crlf.partition_point(|end| *end < offset);
        let Some(decoder) = &mut self.decoder else { return self.utf8_byte_at(target) };
        let mut scratch = [0; 32];
        while self.written < target && self.read < self.file.bytes.len() {
            self.written += decoder.decode_to_utf8(&self.file.bytes[self.read..=self.read], &mut scratch, false).2;
            self.read += 1;
        }
        // A damaged byte comes out together with the one after it.
        self.read - usize::from(self.written > target)
    }

    fn utf8_byte_at(&mut self, target: usize) -> usize {
        while let wanted @ 1.. = target.saturating_sub(self.written) {
            let rest = &self.file.bytes[self.read..];
            let Some(chunk) = rest[..rest.len().min(wanted)].utf8_chunks().next() else { break };
            let (read, written) = match chunk.valid().len() {
                0 => (chunk.invalid().len(), char::REPLACEMENT_CHARACTER.len_utf8()),
                valid => (valid, valid),
            };
            (self.read, self.written) = (self.read + read, self.written + written);
        }
        self.read
    }
}

fn similar_name(path: &Path) -> String {
    let siblings = std::fs::read_dir(path.parent().unwrap_or(path)).into_iter().flatten().flatten().take(5000);
    let names: Vec<_> = siblings.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    match text::nearest(&path.file_name().unwrap_or_default().to_string_lossy(), names.iter().map(String::as_str)) {
        Some(name) => format!("That folder has {name}."),
        None => "Use list_files to find it.".into(),
    }
}

/// A png, jpg, gif or webp file, checked by its content. `None` if the name promises no image.
pub fn read_image(path: &Path, shown: &str) -> Option<Result<Image>> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    ["png", "jpg", "jpeg", "gif", "webp"].contains(&extension.as_str()).then(|| {
        let bytes = store::read_real(path, MAX_IMAGE_BYTES).cannot("read", shown)?;
        let kind = match bytes.as_slice() {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return Err(Error::failure(format!("{shown} is not really a png, jpg, gif or webp image."))),
        };
        Ok(Image { mime: format!("image/{kind}"), base64: base64::engine::general_purpose::STANDARD.encode(bytes) })
    })
}
