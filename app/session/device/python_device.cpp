#include "app/session/device/python_device.h"

#include "app/session/built_in.h"
#include "app/session/device/child_process.h"
#include "app/session/settings.h"
#include "model/base/error.h"
#include "model/base/json_fields.h"
#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/files/trace_folder.h"
#include "model/formats/read_model.h"
#include "model/graph/model_file.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <optional>

namespace layerscope {
namespace {

constexpr std::string_view mark = "@layerscope ";
constexpr std::uint64_t partBytes = 16 << 20;
constexpr int sshFailure = 255;

std::vector<std::string> commandFor(const DeviceChoice& choice, std::size_t scriptBytes)
{
    // The working folder is taken off the path, since what lies there is not to be imported.
    const std::string starter =
        fmt::format("import sys; sys.path[:] = filter(None, sys.path); exec(sys.stdin.buffer.read({}))", scriptBytes);
    if (choice.host.empty())
        return {choice.python, "-c", starter};
    // ssh hands its command to the board's shell, which starts in the home folder.
    const std::string python = choice.python.starts_with("~/") ? "." + choice.python.substr(1) : choice.python;
    return {"ssh",
            "-T",
            "-o",
            "BatchMode=yes",
            "--",
            choice.host,
            fmt::format("exec {} -c {}", shellQuoted(python), shellQuoted(starter))};
}

struct Answer {
    Json fields;
    std::vector<std::string> blocks;
};

class PythonDevice : public Device {
public:
    PythonDevice(DeviceChoice choice, std::stop_token stop) : m_choice(std::move(choice)), m_stop(std::move(stop)) {}

    void load(const ModelPtr& model, bool isRecorded) override
    {
        if (!m_process)
            start();
        if (model != m_model)
            m_file = handOver(*model);
        m_model = model;
        ask({{"do", "load"}, {"file", m_file}, {"profile", isRecorded}});
    }

    Trace run(const Tensors& inputs) override
    {
        std::vector<std::string> arrays;
        std::ranges::transform(inputs, std::back_inserter(arrays), npyBytes);
        return tensorsIn(ask({{"do", "run"}}, arrays));
    }

    std::string record() override { return jsonText(ask({{"do", "record"}}).fields.at("record")); }
    Trace everyTensor() override { return tensorsIn(ask({{"do", "every_tensor"}})); }
    double milliseconds() override { return ask({{"do", "time"}}).fields.at("milliseconds").get<double>(); }

private:
    void start()
    {
        const std::string script = builtInText("serve.py");
        m_model = nullptr;
        talking([&] {
            m_process.emplace(commandFor(m_choice, script.size()), m_choice.patience, m_stop);
            m_process->write(script);
        });
        ask({{"do", "start"}, {"arguments", m_choice.arguments}}, {builtInText("capture.py")});
    }

    /// Gives the name under which the device finds the model.
    std::string handOver(const Model& model)
    {
        const std::vector<Path> weights = weightFilesOf(model.file);
        const Path whole = std::filesystem::absolute(model.path).lexically_normal();
        if (m_choice.host.empty() && (!model.file->contents() || !weights.empty()))
            return pathText(whole);
        m_model = nullptr;
        store(*model.file, plainFileName(model.format));
        for (const Path& file : weights) {
            const Path name =
                std::filesystem::absolute(file).lexically_normal().lexically_relative(whole.parent_path());
            store(ModelFile(file, 0), pathText(name));
        }
        return plainFileName(model.format);
    }

    void store(const ModelFile& file, const std::string& name)
    {
        for (std::uint64_t offset = 0; offset == 0 || offset < file.size(); offset += partBytes) {
            ask({{"do", "store"}, {"file", name}, {"offset", offset}},
                {file.read({offset, std::min(partBytes, file.size() - offset)})});
        }
    }

    /// After a failure the program is ended, and the message has its last words.
    template <class Work>
    void talking(Work work)
    {
        const Result<void> done = attempt(work);
        if (done)
            return;
        const std::string lines = m_process ? m_process->takeLastLines() : "";
        const bool isUnreached = m_process && !m_choice.host.empty() && m_process->status() == sshFailure;
        m_process.reset();
        throwIfCancelled(m_stop);
        failWith(isUnreached
                     ? fmt::format("the connection failed; `ssh {}` must log in without asking anything", m_choice.host)
                     : done.error().message(),
                 lines);
    }

    [[noreturn]] void failWith(std::string_view cause, const std::string& lines) const
    {
        std::string line = fmt::format("{}", fmt::join(split(trimmed(cause), '\n'), " "));
        if (!lines.empty())
            line += fmt::format("{} Its last lines: {}", line.ends_with('.') ? "" : ".", lines);
        fail("{}: {}", m_choice.title, line);
    }

    Answer ask(Json request, const std::vector<std::string>& blocks = {})
    {
        request["sizes"] = Json::array();
        for (const std::string& block : blocks)
            request["sizes"].push_back(block.size());
        Answer answer;
        talking([&] {
            require(m_process.has_value(), "it has ended");
            m_process->write(fmt::format("{}{}\n", mark, request.dump()));
            for (const std::string& block : blocks)
                m_process->write(block);
            answer.fields = parseJson(m_process->readLineAfter(mark));
            for (const Json& size : answer.fields.at("sizes"))
                answer.blocks.push_back(m_process->read(size.get<std::size_t>()));
        });
        if (answer.fields.contains("error")) {
            // What was printed while the model loaded and ran says nothing about why its tensors cannot be had.
            const std::string lines = m_process->takeLastLines();
            failWith(JsonFields(answer.fields).text("error"), request["do"] == "every_tensor" ? "" : lines);
        }
        return answer;
    }

    Trace tensorsIn(const Answer& answer) const
    {
        const std::vector<TensorInfo>& tensors = m_model->main().tensors;
        std::map<std::string_view, int> byName;
        for (int index = 0; index < std::ssize(tensors); ++index)
            byName.emplace(tensors[index].name, index);
        Trace trace;
        std::size_t position = 0;
        for (const Json& entry : answer.fields.at("tensors")) {
            const std::string& bytes = answer.blocks.at(position++);
            const auto named = byName.find(entry.at("name").get<std::string>());
            const int index = entry.value("index", named == byName.end() ? noIndex : named->second);
            // Runtimes add tensors of their own.
            if (index >= 0 && index < std::ssize(tensors))
                trace.tensors[{.tensor = index}] = inModelTerms(parseNpy(bytes), tensors[index]);
        }
        return trace;
    }

    DeviceChoice m_choice;
    std::stop_token m_stop;
    std::optional<ChildProcess> m_process;
    /// The model that the device has, and its name there.
    ModelPtr m_model;
    std::string m_file;
};

} // namespace

std::unique_ptr<Device> pythonDevice(DeviceChoice choice, std::stop_token stop)
{
    return std::make_unique<PythonDevice>(std::move(choice), std::move(stop));
}

} // namespace layerscope
