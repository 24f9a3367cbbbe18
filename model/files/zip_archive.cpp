#include "model/files/zip_archive.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <utility>
#include <zip.h>

namespace layerscope {
namespace {

std::string zipErrorText(int code)
{
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    std::string text = zip_error_strerror(&error);
    zip_error_fini(&error);
    return text;
}

void addFile(zip_t* archive, const ArchiveFile& file)
{
    constexpr zip_uint16_t firstDayOf1980 = 1 << 5 | 1;
    zip_source_t* source = zip_source_buffer(archive, file.bytes.data(), file.bytes.size(), 0);
    const zip_int64_t index = source ? zip_file_add(archive, file.name.c_str(), source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) {
        zip_source_free(source);
        fail("{} cannot be added to the archive: {}", printable(file.name), zip_strerror(archive));
    }
    zip_file_set_dostime(archive, index, 0, firstDayOf1980, 0);
}

} // namespace

ZipReader::ZipReader(Path path, std::int64_t mostBytes) : m_path(std::move(path)), m_mostBytes(mostBytes)
{
    require(fileSize(m_path) > 0, "{}: the file is empty", pathText(m_path));
    int code = 0;
    zip_t* archive = zip_open(pathText(m_path).c_str(), ZIP_RDONLY, &code);
    if (!archive)
        fail("{}: not a zip archive, or a truncated one ({})", pathText(m_path), zipErrorText(code));
    m_archive = {archive, zip_discard};
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
        // A file name need not be UTF-8, and must come out as it went in.
        const char* name = zip_get_name(archive, index, ZIP_FL_ENC_RAW);
        if (name && !std::string_view(name).ends_with('/') && m_indices.emplace(name, index).second)
            m_names.emplace_back(name);
    }
}

std::string ZipReader::read(const std::string& name)
{
    return naming(pathText(m_path) + ": " + printable(name), [&] {
        require(m_indices.contains(name), "no such file in the archive");
        const std::uint64_t index = m_indices.at(name);
        zip_file_t* opened = zip_fopen_index(m_archive.get(), index, 0);
        if (!opened)
            fail("{}", zip_strerror(m_archive.get()));
        const std::shared_ptr<zip_file_t> file(opened, zip_fclose);

        const auto requireRoomFor = [this](std::uint64_t count) {
            if (std::cmp_greater(count, m_mostBytes - m_bytesRead))
                fail("the archive unpacks to more than the limit of {}", bytesText(m_mostBytes));
        };
        // The stated size gives a quick refusal, but may be a lie.
        if (zip_stat_t stated; zip_stat_index(m_archive.get(), index, 0, &stated) == 0)
            requireRoomFor(stated.size);
        std::string bytes;
        std::vector<char> piece(1 << 16);
        while (const zip_int64_t count = zip_fread(opened, piece.data(), piece.size())) {
            if (count < 0)
                fail("damaged: {}", zip_file_strerror(opened));
            requireRoomFor(count);
            m_bytesRead += count;
            bytes.append(piece.data(), count);
        }
        return bytes;
    });
}

std::string zipBytes(const std::vector<ArchiveFile>& files)
{
    const std::shared_ptr<zip_source_t> memory(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
    std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr),
                                                     zip_discard);
    require(archive != nullptr, "there is not enough memory for an archive");
    zip_source_keep(memory.get()); // The archive has taken one reference.
    for (const ArchiveFile& file : files)
        addFile(archive.get(), file);
    if (zip_close(archive.get()) != 0)
        fail("the archive cannot be written: {}", zip_strerror(archive.get()));
    std::ignore = archive.release();

    zip_stat_t written;
    require(zip_source_stat(memory.get(), &written) == 0 && zip_source_open(memory.get()) == 0,
            "an archive needs at least one file");
    std::string bytes(written.size, '\0');
    zip_source_read(memory.get(), bytes.data(), bytes.size());
    zip_source_close(memory.get());
    return bytes;
}

} // namespace layerscope
