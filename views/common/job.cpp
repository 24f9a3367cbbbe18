#include "views/common/job.h"

#include "model/base/hand_off.h"
#include "views/common/qt_text.h"

#include <QCoreApplication>
#include <QEvent>
#include <QThreadPool>

#include <atomic>
#include <chrono>

namespace layerscope {
namespace {

constexpr int workerThreads = 16;
constexpr std::chrono::milliseconds progressInterval{50};

int runningJobs = 0;

/// More threads than cores, so that a short job never queues behind long ones.
QThreadPool& workers()
{
    QThreadPool& pool = *QThreadPool::globalInstance();
    pool.setMaxThreadCount(std::max(pool.maxThreadCount(), workerThreads));
    return pool;
}

/// A function on its way to another thread, as an event for the UI thread or as a task for a worker.
class Parcel : public QEvent, public QRunnable {
public:
    explicit Parcel(std::function<void()> action) : QEvent(QEvent::User), m_action(std::move(action))
    {
        m_handOff.give();
    }

    void run() override
    {
        m_handOff.take();
        m_action();
    }

private:
    std::function<void()> m_action;
    HandOff m_handOff;
};

class Postbox : public QObject {
protected:
    void customEvent(QEvent* event) override { static_cast<Parcel*>(event)->Parcel::run(); }
};

/// The first call must be on the UI thread.
Postbox& postbox()
{
    static Postbox box;
    return box;
}

} // namespace

/// One run. It is stopped on the UI thread before its job is destroyed, so a delivery that is not stopped is safe.
struct Job::Ticket : std::enable_shared_from_this<Ticket> {
    QObject* receiver = &postbox();
    std::stop_source stop;
    std::atomic<std::chrono::steady_clock::time_point> lastProgress;

    void deliver(std::function<void()> action)
    {
        if (stop.stop_requested())
            return;
        QCoreApplication::postEvent(receiver, new Parcel([self = shared_from_this(), action = std::move(action)] {
                                        if (!self->stop.stop_requested())
                                            action();
                                    }));
    }

    bool progressIsDue()
    {
        const auto now = std::chrono::steady_clock::now();
        if (now - lastProgress.load() < progressInterval)
            return false;
        lastProgress = now;
        return true;
    }
};

Job::Job(QObject* parent) : QObject(parent) {}

Job::~Job()
{
    blockSignals(true);
    cancel();
}

std::function<void(std::function<void()>)> Job::courier()
{
    return [ticket = nextTicket()](std::function<void()> action) { ticket->deliver(std::move(action)); };
}

void Job::cancel()
{
    setRunning(nullptr);
}

void Job::abandon()
{
    if (!isRunning())
        return;
    cancel();
    emit abandoned();
}

bool Job::isRunning() const
{
    return m_running != nullptr;
}

bool Job::anyRunning()
{
    return runningJobs > 0;
}

std::shared_ptr<Job::Ticket> Job::nextTicket()
{
    if (!m_next)
        m_next = std::make_shared<Ticket>();
    return m_next;
}

void Job::setRunning(std::shared_ptr<Ticket> ticket)
{
    const bool wasRunning = isRunning();
    if (wasRunning)
        m_running->stop.request_stop();
    m_running = std::move(ticket);
    if (isRunning() == wasRunning)
        return;
    runningJobs += wasRunning ? -1 : 1;
    emit runningChanged(!wasRunning);
}

void Job::launch(std::function<std::function<void()>(const Progress&)> work)
{
    const std::shared_ptr<Ticket> ticket = nextTicket();
    m_next.reset();
    setRunning(ticket);
    workers().start(new Parcel([this, ticket, work = std::move(work)] {
        const auto observer = [this, &ticket](std::string_view doing, double fraction) {
            if (ticket->progressIsDue())
                ticket->deliver([this, text = qs(doing), fraction] { emit progressed(text, fraction); });
        };
        ticket->deliver([this, finish = work(Progress{ticket->stop.get_token(), observer})] {
            setRunning(nullptr);
            finish();
        });
    }));
}

} // namespace layerscope
