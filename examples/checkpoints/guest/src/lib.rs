//! The part of a checkpoint that touches the disk. The controller says what goes where.

mod dtype;
mod folder;
mod read;
mod runs;
mod store;
mod write;

#[alongside_guest::component]
mod checkpoints {
    use alongside_guest::Tensor;

    use crate::read::Files;
    use crate::{dtype, folder, store};

    /// Consecutive elements of one of this device's shards, which become one tensor of a file.
    pub struct Excerpt {
        pub key: String,
        /// Which of the call's shards.
        pub shard: u32,
        /// The first element, counted in row-major order.
        pub first: u64,
        pub shape: Vec<u64>,
    }

    /// A file to write.
    pub struct File {
        pub name: String,
        pub excerpts: Vec<Excerpt>,
    }

    /// The indices of an array from `start` up to, but without, `stop`.
    pub struct Block {
        pub start: Vec<u64>,
        pub stop: Vec<u64>,
    }

    /// A saved tensor, and where it lies in its array.
    pub struct Piece {
        pub file: String,
        pub key: String,
        pub block: Block,
    }

    /// Removes what failed saves have left, and makes room for the save `id` of `name`.
    pub fn begin(name: &str, id: &str) -> Result<(), String> {
        folder::begin(name, id).map_err(explain)
    }

    /// Writes this device's files of the save `id`, and waits until they are on the disk.
    pub fn write(id: &str, shards: &[Tensor], files: &[File]) -> Result<(), String> {
        let staged = folder::staged_data(id);
        let write = |it: &File| crate::write::file(&staged.join(&it.name), shards, &it.excerpts);
        files.iter().try_for_each(write).and_then(|()| folder::sync(&staged)).map_err(explain)
    }

    /// Makes the save `id` the checkpoint `name` in one step, if all of its `files` are whole.
    pub fn commit(name: &str, id: &str, files: &[String], manifest: &[u8]) -> Result<(), String> {
        folder::commit(name, id, files, manifest).map_err(explain)
    }

    /// Removes all that belongs to no checkpoint.
    pub fn sweep() -> Result<(), String> {
        folder::sweep().map_err(explain)
    }

    /// As `begin`, in an object store.
    pub fn begin_in_store(name: &str) -> Result<(), String> {
        folder::check_name(name).map_err(explain)
    }

    /// As `write`, in an object store.
    pub fn write_in_store(
        name: &str,
        id: &str,
        shards: &[Tensor],
        files: &[File],
    ) -> Result<(), String> {
        let data = folder::data(name, id);
        let write = |it: &File| crate::write::file(&data.join(&it.name), shards, &it.excerpts);
        files.iter().try_for_each(write).map_err(explain)
    }

    /// As `commit`, in an object store. It removes the shards that it replaces.
    pub fn commit_in_store(
        name: &str,
        id: &str,
        files: &[String],
        manifest: &[u8],
    ) -> Result<(), String> {
        store::commit(name, id, files, manifest).map_err(explain)
    }

    /// Removes the shards of a save that will not be committed.
    pub fn discard_in_store(name: &str, id: &str) -> Result<(), String> {
        store::discard(name, id).map_err(explain)
    }

    /// The names of the checkpoints.
    pub fn names() -> Result<Vec<String>, String> {
        folder::names().map_err(explain)
    }

    /// A checkpoint's manifest.
    pub fn manifest(name: &str) -> Result<Vec<u8>, String> {
        folder::manifest(name).map_err(explain)
    }

    /// Reads blocks of one checkpoint's arrays, and each file's header only once.
    pub struct Reader {
        files: Files,
    }

    impl Reader {
        pub fn new(name: &str, id: &str) -> Self {
            Self { files: Files::new(folder::data(name, id)) }
        }

        /// One block of an array, from the pieces that overlap it.
        pub fn read(
            &mut self,
            dtype: &str,
            block: Block,
            pieces: &[Piece],
        ) -> Result<Tensor, String> {
            dtype::named(dtype).and_then(|it| self.files.read(it, &block, pieces)).map_err(explain)
        }
    }

    fn explain(error: anyhow::Error) -> String {
        format!("{error:#}")
    }
}
