//! No change to a package goes unseen, and none causes a panic.

use super::*;
use crate::event::Events;

const PACKAGE: &[u8] = include_bytes!("../../tests/it/package/format-1.tar");
const KEY: &[u8] = include_bytes!("../../tests/it/package/format-1.pub");

struct Site {
    folder: tempfile::TempDir,
    key: PublicKey,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key.pub"), KEY).unwrap();
        let key = PublicKey::read(&folder.path().join("key.pub")).unwrap();
        Self { folder, key }
    }

    async fn accepts(&self, bytes: &[u8], key: Option<&PublicKey>) -> bool {
        let path = self.folder.path().join("a.tar");
        // A file that is written over is flushed to the disk, which a new one is not.
        let _ = std::fs::remove_file(&path);
        std::fs::write(&path, bytes).unwrap();
        match Package::in_file(&path, key) {
            Ok(package) => package.verify(&Events::new(|_| {})).await.is_ok(),
            Err(_) => false,
        }
    }
}

/// It changes every seventh byte, and with `EVERY_BYTE=1` all of them.
#[tokio::test]
async fn with_a_key_a_changed_byte_is_refused_wherever_it_is() {
    let stride = std::env::var_os("EVERY_BYTE").map_or(7, |_| 1);
    let site = Site::new();
    assert!(site.accepts(PACKAGE, Some(&site.key)).await);
    for place in (0..PACKAGE.len()).step_by(stride) {
        let mut bytes = PACKAGE.to_vec();
        bytes[place] ^= 1 << (place % 8);
        assert!(!site.accepts(&bytes, Some(&site.key)).await, "byte {place}");
    }
}

#[tokio::test]
async fn without_a_key_any_other_length_is_refused() {
    let site = Site::new();
    assert!(site.accepts(PACKAGE, None).await);
    for length in (0..PACKAGE.len()).step_by(64) {
        assert!(!site.accepts(&PACKAGE[..length], None).await, "{length}");
    }
    assert!(!site.accepts(&[PACKAGE, &[0; 512]].concat(), None).await);
}

#[test]
fn a_table_of_contents_cannot_name_what_it_does_not_hold() {
    let head = layout::size_in(PACKAGE.first_chunk().unwrap(), layout::CONTENTS_FILE);
    let written = &PACKAGE[512..512 + head.unwrap() as usize];
    let whole: serde_json::Value = serde_json::from_slice(written).unwrap();
    let absent = format!("sha256:{}", "0".repeat(64));
    let source = format!("/blobs/{}", whole["source"].as_str().unwrap());

    assert!(Contents::parse("a.tar", written).is_ok());
    for (place, value) in [
        ("/source", absent.as_str().into()),
        ("/source", "sha256:../../etc".into()),
        (source.as_str(), u64::MAX.into()),
        ("/indexSize", u64::MAX.into()),
        ("/images/0/name", "a b".into()),
        ("/images/0/layers/0", absent.as_str().into()),
        ("/images/0/manifests", serde_json::json!([])),
        ("/images/0/manifests/0/mediaType", "a\r\nb: c".into()),
    ] {
        let mut changed = whole.clone();
        *changed.pointer_mut(place).unwrap() = value;
        let parsed = Contents::parse("a.tar", changed.to_string().as_bytes());
        assert!(parsed.is_err(), "{place}");
    }
}

#[test]
fn a_layer_past_the_8_gib_of_an_old_tar_has_a_header() {
    let size = 9 << 30;
    assert_eq!(layout::size_in(&layout::header("a", size), "a"), Some(size));
}
