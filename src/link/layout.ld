/* Code that an idle prompt never runs, grouped by the feature that does. What no pattern names stays
   in .text, so a missing or stale pattern costs only a little memory. See build.rs. */
SECTIONS {
  .text.features : {
    *(.text.unlikely .text.unlikely.*)
    *libgit2_sys*(.text .text.*) *libring*(.text .text.*) *libonig_sys*(.text .text.*) *libtree_sitter*(.text .text.*)
    *libz_sys*(.text .text.*)
    *(.text.*zbus* .text.*zvariant* .text.*notify_rust* .text.*async_io* .text.*async_executor* .text.*async_task*
      .text.*async_lock* .text.*async_process* .text.*async_broadcast* .text.*event_listener* .text.*concurrent_queue*
      .text.*futures_lite* .text.*winnow* .text.*tracing*)
    *(.text.*html5ever* .text.*markup5ever* .text.*htmd* .text.*tendril* .text.*string_cache* .text.*aws_*
      .text.*tungstenite* .text.*sha2* .text.*rustyline* .text.*radix_trie* .text.*dialoguer* .text.*fuzzy_matcher*)
    *(.text.*rustls* .text.*webpki* .text.*4ring* .text.*ring_core* .text.*2h2* .text.*h2..* .text.*idna* .text.*icu_*)
    *(.text.*regex* .text.*aho_corasick* .text.*globset* .text.*6ignore* .text.*ignore..* .text.*grep_* .text.*walkdir*
      .text.*crossbeam* .text.*encoding_rs* .text.*chardetng* .text.*similar* .text.*jiff*)
    *(.text.*syntect* .text.*two_face* .text.*pulldown* .text.*termimad* .text.*bincode* .text.*miniz* .text.*flate2*
      .text.*6render8markdown* .text.*render..markdown*)
    *(.text.*git2* .text.*snapshot* .text.*checkpoints* .text.*tree_sitter* .text.*landlock* .text.*seccomp*
      .text.*4gate7sandbox* .text.*gate..sandbox* .text.*4gate6script* .text.*4gate4case* .text.*4gate6guards*
      .text.*5telex5tools* .text.*telex..tools* .text.*5telex8commands* .text.*telex..commands*)
    *(.text.*hyper* .text.*reqwest* .text.*tower* .text.*4http* .text.*http..* .text.*sse_stream* .text.*8provider4wire*
      .text.*provider..wire* .text.*8provider4auth* .text.*8provider8recovery* .text.*8provider5local*
      .text.*5telex5agent* .text.*telex..agent*)
  }
} INSERT AFTER .text;
