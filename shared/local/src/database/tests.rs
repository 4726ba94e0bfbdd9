use std::fs;

use leeward_engine::ports::contract;
use tempfile::TempDir;

use super::*;

fn created() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.db");
    Database::create(&path, folder.path()).unwrap();
    (folder, path)
}

fn open(path: &Path) -> Arc<Database> {
    Arc::new(Database::open_to_write(path, ()).unwrap())
}

fn refusal(path: &Path) -> String {
    Database::open_to_write(path, ()).and_then(|database| database.check()).unwrap_err().to_string()
}

fn item() -> Item {
    Item { key: Key::new("partition", "sort"), stamp: 1, value: "a value to find".into() }
}

async fn put(database: &Arc<Database>, item: Item) -> Result<Written> {
    database.store(Table::State).write(Write::Put(item, Condition::Always)).await
}

#[tokio::test]
async fn both_tables_keep_the_contract() {
    let (_folder, path) = created();
    let database = open(&path);
    contract::store(&*database.store(Table::State)).await;
    contract::store(&*database.store(Table::Accounts)).await;
    database.check().unwrap();
}

#[tokio::test]
async fn a_reader_sees_writes_to_its_own_table_alone() {
    let (_folder, path) = created();
    let (writer, reader) = (open(&path), Arc::new(Database::open_to_read(&path).unwrap()));
    assert_eq!(put(&writer, item()).await.unwrap(), Written::Done);
    assert_eq!(reader.store(Table::State).get(&item().key).await.unwrap(), Some(item()));
    assert_eq!(reader.store(Table::Accounts).get(&item().key).await.unwrap(), None);
    assert!(put(&reader, item()).await.is_err());
}

#[tokio::test]
async fn what_dynamodb_would_refuse_is_refused() {
    let (_folder, path) = created();
    let database = open(&path);
    assert!(put(&database, Item { value: vec![0; Item::MAX_BYTES + 1].into(), ..item() }).await.is_err());
    assert!(put(&database, Item { key: Key::new("partition", ""), ..item() }).await.is_err());
    assert!(put(&database, Item { stamp: 1 << 63, ..item() }).await.is_err());
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let (_folder, path) = created();
    Connection::open(&path).unwrap().pragma_update(None, "user_version", FORMAT + 1).unwrap();
    let before = fs::read(&path).unwrap();
    assert!(refusal(&path).contains("upgrade Leeward"));
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
fn a_broken_file_is_called_damaged() {
    let (_folder, path) = created();
    let whole = fs::read(&path).unwrap();
    let overwritten = [&whole[..4096], &vec![0xff; whole.len() - 4096]].concat();
    for bytes in [&[][..], b"some other file", &whole[..whole.len() / 2], &overwritten] {
        fs::write(&path, bytes).unwrap();
        let message = refusal(&path);
        assert!(message.contains("test.db is damaged"), "{message}");
    }
}

#[tokio::test]
async fn a_changed_byte_in_a_value_is_noticed() {
    let (_folder, path) = created();
    assert_eq!(put(&open(&path), item()).await.unwrap(), Written::Done);
    let mut bytes = fs::read(&path).unwrap();
    let position = bytes.windows(item().value.len()).position(|window| window == item().value).unwrap();
    bytes[position] ^= 1;
    fs::write(&path, bytes).unwrap();
    let error = open(&path).store(Table::State).get(&item().key).await.unwrap_err();
    assert!(error.to_string().contains("fails its checksum"), "{error}");
}
