//! Copies the guests' sources to where this crate includes them. A guest is a `cdylib` whose
//! module is private, so it cannot be a dependency.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let examples = "../../examples/guests";
    for (folder, guest) in [(examples, "cartpole"), (examples, "moments"), ("..", "kernels")] {
        let sources = Path::new(folder).join(guest).join("src");
        println!("cargo::rerun-if-changed={}", sources.display());
        fs::create_dir_all(out.join(guest))?;
        for file in fs::read_dir(sources)? {
            let file = file?;
            // `include!` refuses a crate's own docs.
            let source = fs::read_to_string(file.path())?.replace("//!", "//");
            fs::write(out.join(guest).join(file.file_name()), source)?;
        }
    }
    Ok(())
}
