//! Lists the files under `carried/`, which link to the guest SDK and to the Python builder.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = |name| PathBuf::from(env::var_os(name).expect("Cargo sets it"));
    for set in ["sdk", "python"] {
        let mut entries = Vec::new();
        list(&folder("CARGO_MANIFEST_DIR").join("carried").join(set), "", &mut entries)?;
        entries.sort();
        fs::write(folder("OUT_DIR").join(format!("{set}.rs")), format!("&[{}]", entries.concat()))?;
    }
    Ok(())
}

fn list(folder: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name == "__pycache__" || name.starts_with('.') {
            continue;
        }
        if path.is_dir() {
            list(&path, &format!("{prefix}{name}/"), entries)?;
        } else {
            // Watching the folders would rebuild whenever Python caches a module. A new file comes
            // with a change to one that names it.
            println!("cargo::rerun-if-changed={}", path.display());
            // `cargo package` leaves out a folder that holds a `Cargo.toml`, so those end in `.in`.
            let name = format!("{prefix}{}", name.trim_end_matches(".in"));
            entries.push(format!("({name:?}, include_bytes!({path:?})),\n"));
        }
    }
    Ok(())
}
