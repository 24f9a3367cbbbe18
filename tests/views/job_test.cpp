#include "engine/kernels/parallel.h"
#include "views/common/job.h"

#include <QTest>
#include <QThreadPool>
#include <gmock/gmock.h>

#include <future>
#include <numeric>
#include <thread>

namespace layerscope::test {
namespace {

using Numbers = std::vector<std::int64_t>;

void finishAll()
{
    ASSERT_TRUE(QTest::qWaitFor([] { return !Job::anyRunning(); }, 60000));
    QThreadPool::globalInstance()->waitForDone();
    QCoreApplication::processEvents();
}

TEST(Jobs, OnlyTheNewestAnswerComesAndOnTheCallersThread)
{
    Job job;
    Numbers answers;
    for (std::int64_t round = 1; round <= 50; ++round) {
        job.start([given = Numbers(100, round)](const Progress&) { return std::reduce(given.begin(), given.end()); },
                  [&answers, caller = std::this_thread::get_id()](const Result<std::int64_t>& sum) {
                      EXPECT_EQ(std::this_thread::get_id(), caller);
                      answers.push_back(*sum);
                  });
    }
    finishAll();
    EXPECT_EQ(answers, Numbers{5000});
}

TEST(Jobs, EarlyResultsComeInOrderAndBeforeAFailure)
{
    Job job;
    std::vector<std::string> heard;
    job.start(
        [&heard, deliver = job.courier()](const Progress& progress) {
            for (const char* word : {"one", "two"}) {
                progress.report(word, 0.5);
                deliver([&heard, text = std::string(word)] { heard.push_back(text); });
            }
            fail("three");
        },
        [&heard](const Result<void>& done) { heard.push_back(done.error().message()); });
    finishAll();
    EXPECT_THAT(heard, testing::ElementsAre("one", "two", "three"));
}

TEST(Jobs, OneThatIsDestroyedStopsItsWorkAndDeliversNothing)
{
    const auto ended = std::make_shared<std::promise<void>>();
    std::future<void> end = ended->get_future();
    Job().start(
        [ended](const Progress& progress) {
            while (!progress.stop.stop_requested())
                std::this_thread::yield();
            ended->set_value();
        },
        [](const Result<void>&) { ADD_FAILURE(); });
    end.wait();
    finishAll();
}

TEST(Jobs, SeveralAtOnceShareTheirWorkAmongThreads)
{
    std::array<Job, 4> jobs;
    Numbers sums;
    for (Job& job : jobs) {
        job.start(
            [](const Progress&) {
                Numbers values(20000, 1);
                for (int pass = 0; pass < 20; ++pass) {
                    parallelFor(3, std::ssize(values), 100, [&](std::int64_t first, std::int64_t last) {
                        std::for_each(values.begin() + first, values.begin() + last, [](auto& value) { ++value; });
                    });
                }
                return values;
            },
            [&sums](const Result<Numbers>& values) { sums.push_back(std::reduce(values->begin(), values->end())); });
    }
    finishAll();
    EXPECT_EQ(sums, Numbers(4, 21 * 20000));
}

} // namespace
} // namespace layerscope::test
