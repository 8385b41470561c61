from marionette_driver import By, Wait
from marionette_driver.keys import Keys

from tests.browsers import firefox


def test_composing_applying_and_undoing(served, spam, tmp_path):
    def press(name):
        page.find_element(By.XPATH, f"//button[. = '{name}']").click()

    def expect_verdict(verdict):
        page.find_element(By.XPATH, f"//*[@data-model = 'SVM']/strong[. = '{verdict}']")

    def box():
        return page.find_element(By.ID, "message")

    def text():
        return box().get_property("value")

    with firefox(tmp_path) as page:
        page.navigate(f"{served.url}#token={served.tokens['administrator']}")
        expect_verdict("\N{EN DASH}")
        box().send_keys(spam)
        expect_verdict("Spam")
        press("Apply this edit")
        expect_verdict("Delivered")
        edited = text()
        press("Undo")
        expect_verdict("Spam")
        assert text() == spam

        press("Redo")
        box().send_keys("x")
        for keys, expected in (("z", edited), ("z", spam), (Keys.SHIFT + "z", edited)):
            box().send_keys(Keys.CONTROL + keys)
            assert text() == expected

        (mail := tmp_path / "long.eml").write_text(f"Subject: Hi\n\n{spam}" + "\nx" * 1500)
        page.find_element(By.ID, "file").send_keys(str(mail))
        Wait(page, 60).until(lambda _: text().count("\n") > 1500)
        press("Apply this edit")
        long = text()
        page.refresh()
        expect_verdict("Delivered")
        assert text() == long

        # Firefox fills a form in again when it reloads a page.
        press("Sign out")
        token = page.find_element(By.CSS_SELECTOR, "#sign-in:not([hidden]) #token")
        assert not text()
        token.send_keys(served.tokens["tester"] + Keys.ENTER)
        expect_verdict("\N{EN DASH}")
        assert not text()
